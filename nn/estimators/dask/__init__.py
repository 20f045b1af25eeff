"""The estimators on Dask's collections, on top of `nn.training.dask`.

source    the `DataSource` that `fit`, `predict` and `score` read
examples  its `TrainingSet`
lazy      results for each row, as a Dask array
encoder   `TableEncoder.fit` and `transform`
"""
