"""Published implementations. Each module here has `SUBJECTS`, keyed "distribution ClassName"."""
