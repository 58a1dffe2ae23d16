"""Does the model fit? Functions of the draws."""
