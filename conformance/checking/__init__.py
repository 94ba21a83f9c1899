"""A subject goes in and a report comes out: inspect it, plan the searches, decide the verdicts."""
