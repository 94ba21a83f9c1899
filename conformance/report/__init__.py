"""Reports for people and programs. Each format is a function of `Report`s."""
