"""Active learning: selecting batches, retraining, studies, and the loop that runs them unattended."""
