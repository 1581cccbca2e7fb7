# Your own images in a CSV file with the columns path and label, and perhaps domain, group and split.
# dassl-ssdg train --trainer MultiMatch --dataset-config-file manifest --root images.csv --target-domains CLINIC
_BASE_: folder.yaml
DATASET: {NAME: manifest}
