"""The default model, which derives its replies from regular expression rules."""
