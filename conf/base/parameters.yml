# docs/settings.md describes every key. Put your own values in conf/local/parameters.yml,
# or after --params.
study: null  # "demo", or a name derived from your own inputs
seed: 0

# Your own inputs. Without them, the pipelines draw synthetic images and train on those.
images: null  # a folder of class folders
model: null  # timm:NAME, or the path of a model trained here
train_images: null  # a folder of class folders, to train on

compute:
  device: auto
