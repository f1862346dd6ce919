"""What each kind of column becomes in `Rows`, and the encoder that joins them."""
