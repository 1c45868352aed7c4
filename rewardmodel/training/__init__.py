"""What describes a training run: its settings, text corpus and model card. The torch code is in `network`."""
