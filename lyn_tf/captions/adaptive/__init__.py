"""The paper's decoder: an LSTM with adaptive attention."""
