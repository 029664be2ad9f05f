"""The structural-complexity paper's experiments (§4 and Appendix A)."""
