# As frozen_clip, with SigLIP ViT-B/16: more accurate, at four times the work for each image.
_BASE_: frozen_clip.yaml
MODEL: {BACKBONE: {NAME: siglip_b16}}
