"""Arrays in, arrays out: forecasts, what-if, error scores, drift and link prediction. No I/O."""
