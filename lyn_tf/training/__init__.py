"""The objective, the step, the loop, and what the loop writes."""
