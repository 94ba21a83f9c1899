"""The world over HTTP: OpenAI's two APIs for the model, and the tool for other programs."""
