"""The public path of ``DataFile``, which reads a data file as ``svmqp fit`` does."""

from svmqp.io.data import DataFile, Dataset, Schema, read_dataset

__all__ = ["DataFile", "Dataset", "Schema", "read_dataset"]
