"""What every other package needs: errors, projects, permissions, the audit log and stored files."""
