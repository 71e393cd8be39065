"""Operations: each takes a sample and a generator, and gives a changed sample."""
