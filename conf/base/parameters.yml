# Every default stands in these files, and docs/settings.md says more. Put your own values in
# conf/local/parameters.yml, or after --params.
study: null  # names the results: "demo", or a name derived from your own inputs
seed: 0  # for weights, samples and splits
pipeline: null  # what `kedro run` runs where none is named; by default, the five
out: null  # a folder that gets a copy of the report

# Your own inputs. Without them, the pipelines draw synthetic images and train on those.
images: null  # a folder of class folders, or another source of docs/inputs.md
model: null  # timm:NAME, or another kind of docs/inputs.md
train_images: null  # like images, to train on
shifted_images: null  # from where the model will run, with or without labels
reference_model: null  # judges those without labels; by default DINOv2, which is downloaded once
reference_size: 112  # of its input, in pixels
stylised_images: null  # a stylised copy of train_images, for the augmentation sin
ood_images: null  # similar classes in other renditions, to rate the DFMs on
ood_class_map: null  # its class for each of yours: a mapping, a CSV file or imagenet_sct
baseline: null  # an earlier study or its folder; only what is new or worse then fails the gate
compare: []  # the studies that the pipeline comparison sets side by side

# How your images are read.
classes: null  # only these
split: null  # by default test, or else val
group_column: null  # such as patient; no group is both fitted and rated on
path_column: null  # of a list, if it isn't called path, file or the like
label_column: null  # of a list, if it isn't called label, class or the like
label: null  # of a multi-label list, the one label to audit
image_root: null  # where a list's paths start
class_folders: false  # the folders are the classes, even if they look like patients
download: false  # let torchvision download its dataset
skip_unreadable: false  # leave out unreadable files, and list them in the report

# How your model is loaded.
weights: null  # your own file for the architecture in `model`
weights_key: null  # which set to take from a checkpoint with several
outputs: null  # their number; by default that of the weights
allow_pickle: false  # load a file that needs unpickling, which can run any code
prompt: null  # for zero-shot models, with {} for the class
class_map: null  # each class's output; by default by name, or else in sorted order
predict_among: mapped  # the outputs of your classes, or all
preprocessing:  # each key that is set replaces the model's own
  size: null  # of the input, in pixels
  resize: null  # the shorter side, before the centre is cropped
  squash: null  # true ignores the aspect ratio
  interpolation: null  # bilinear, bicubic, nearest or lanczos
  mean: null  # subtracted from pixels in [0, 1]
  std: null  # what they are then divided by
  channels: null  # 1 or 3
  white: null  # the value of white in 16-bit files
  transform: null  # MODULE:NAME of your own function, in place of the above

compute:
  device: auto  # CUDA, else MPS, else the CPU
  batch_size: null  # by default from the image size
  accelerate: true  # speed-ups that leave the answers the same
  output_kind: null  # logits, probabilities or sigmoids; by default the outputs tell
  cache: null  # for finished jobs; by default data/04_feature/<study>/jobs
  cluster: null  # a number of local Dask workers, or a scheduler's address
