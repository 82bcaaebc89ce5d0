"""Commands and their output. The only code that prints, prompts or exits."""
