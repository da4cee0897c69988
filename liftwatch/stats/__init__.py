"""Statistical methods: arrays in, named results out. A figure that does not exist is NaN."""
