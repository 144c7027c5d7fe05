"""All that predicts, behind one protocol."""
