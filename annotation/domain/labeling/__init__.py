"""From a batch to a label: leases, gold questions, submissions, review and statistics."""
