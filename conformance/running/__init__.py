"""Running a scenario to get its history, and the steps that every family of subjects shares."""
