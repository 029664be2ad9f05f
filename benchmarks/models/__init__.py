"""recdq's models beside their peers, at equal quality."""
