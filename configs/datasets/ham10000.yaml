# HAM10000 with its four clinics as domains, under MultiStyle-SSDG's protocol. No lesion is on two sides.
# dassl-ssdg train --trainer MultiStyle-SSDG --dataset-config-file ham10000 --root DATA --target-domains rosendahl
_BASE_: isic2019.yaml
DATASET:
  NAME: HAM10000
  DESCRIPTIONS:  # for a text head
    akiec: dermoscopy of actinic keratosis
    bcc: dermoscopy of basal cell carcinoma
    bkl: dermoscopy of benign keratosis
    df: dermoscopy of dermatofibroma
    mel: dermoscopy of melanoma
    nv: dermoscopy of melanocytic nevus
    vasc: dermoscopy of vascular lesion
INPUT: {TEST_FIT: squash}  # as in training, and no border is cut off
