# docs/settings.md describes every key. Put your own values in conf/local/parameters.yml,
# or after --params.
study: null  # "demo", or a name derived from your own inputs
seed: 0

# Your own inputs. Without them, the pipelines draw synthetic images and train on those.
images: null  # a folder of class folders, or another source of docs/inputs.md
model: null  # timm:NAME, or another kind of docs/inputs.md
train_images: null  # like images, to train on

compute:
  device: auto
