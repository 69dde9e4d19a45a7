"""Moving the plant over one period, with its error under control."""
