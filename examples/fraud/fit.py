"""Trains the example's model on the table that Volley wrote. Usage: python fit.py TABLE.csv MODEL.json"""

import sys

import pandas as pd
import xgboost


def main(table_path: str, model_path: str) -> None:
    table = pd.read_csv(table_path).drop(columns="_error")
    data = xgboost.DMatrix(table.drop(columns="is_fraud"), label=table["is_fraud"])
    settings = {"objective": "binary:logistic", "max_depth": 3, "nthread": 1}
    xgboost.train(settings, data, num_boost_round=15).save_model(model_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
