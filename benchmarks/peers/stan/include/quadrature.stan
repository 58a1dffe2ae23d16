// The probability of each row of `hit` (1 where a result is correct), with the random effect integrated out.
vector integrated(data matrix hit, data matrix miss, vector rate, real loading, data row_vector nodes, data vector weights) {
  matrix[rows(rate), 2] terms = append_col(inv_Phi(rate) * sqrt(1 + square(loading)), rep_vector(loading, rows(rate)));
  matrix[rows(rate), cols(nodes)] index = terms * (append_row(ones_row_vector(cols(nodes)), nodes) / sqrt2());
  // The halving stays outside `log`, or stanc --O1 turns the matrix product into an elementwise lmultiply.
  matrix[2 * rows(rate), cols(nodes)] logs = log(erfc(append_row(-index, index))) - log(2);
  return exp(append_col(hit, miss) * logs) * weights;
}
