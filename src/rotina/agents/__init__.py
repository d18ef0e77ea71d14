"""One small driver per protocol, each turning it into the same few events."""
