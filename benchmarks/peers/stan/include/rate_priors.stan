target += sum(log(sensitivity)) + sum(log(specificity));  // Beta(2, 1)
