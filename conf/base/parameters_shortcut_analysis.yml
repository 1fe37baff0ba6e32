audit:
  # The verdict's rule, which docs/verdicts.md gives as a table. Each run's Optuna study starts
  # from these values. If you change one, they all stand as you give them.
  thresholds:
    far: 8.02  # the gap from which a class's colour and texture can be a shortcut
    tone: 1.65  # the gap in tone that it needs for that
    subject: 7.28  # the gap in coarse shape from which those may belong to what the class shows
    moved: 0.27  # the share of the answers that an edit of them must change
    near: 5.69  # the gap from which a class's detail alone can be a shortcut
    beyond_shapes: 1.98  # times its gap in coarse shape, which that gap must reach too
    followed: 0.59  # the share of the answers that its detail must move
    faint: 3.92  # the gap from which a difference that subjects rarely have can be a shortcut
    faint_followed: 0.27  # the share of the answers that its detail must move
    doubtful: 8.2  # the gap from which a class must show that the model ignores its difference
  tuning:
    cases: null  # a file of your own labelled cases, which are added to the shipped ones
    false_alarms: 0.1  # the share of each family's clean cases that may get a shortcut
    stopped: 0.5  # and that may fail the gate
    trials: 300  # of Optuna, for each rule
  source_column: null  # of a list, or institution or device for DICOM: each image's source
  shift_column: null  # of the deployment images' list, such as site or week; each gets an estimate
  shifted_sample: 2000  # at most so many deployment images are rated, if some have no label
  labels_to_ask: 20  # how many of them you are asked to label
  accept: []  # classes that pass the gate, since their colour and texture are what they show
  min_accuracy: null  # the accuracy below which the gate fails
  finders: []  # your own cues, as FILE.py:FUNCTION
  images_per_class: null  # at most; by default 50 to 200, by the model's cost
  protocol: held_out  # or same, to fit and rate on the same images as the paper does
  exhaustive: false  # try every edit on every class, so that any thresholds can be replayed
  alpha: 0.05  # the effects' intervals hold with a chance of 1 - alpha
  stop_near_chance: true  # stop if the model's accuracy is near chance
  label_threshold: null  # the probability above which a label is present; by default the best
  illustrated: 30  # classes that get a figure
  pictures: true  # false leaves your images and their names out of the result

  # The paper's measures, which the verdict doesn't use.
  paper: true  # false skips them
  method: auto  # of the frequency scores: exact, screened, gradient or bisected
  budget: null  # evaluations a class for those; by default by the model's cost
  check_frequencies: null  # estimate approximate scores' error from so many exact ones
  tops: [0.01, 0.05, 0.1]  # the sizes of the dominant frequency maps (DFMs)
  paper_rule:  # the values that reproduce the paper's Tables 2 and 3
    tpr: 0.7
    fpr: 0.115
    top: 1.0  # the largest DFM that counts
    lead: -1.0  # of the TPR over a shuffled mask's, and over the FPR; the paper asks for none
  search: dfm  # add learned or hfss to rate their masks too
  learned:
    top: 0.05  # the mask's size
    steps: 60
    batch_size: 8
    learning_rate: 0.1
  hfss:
    candidates: [200, 800, 2000, 2000]  # for each stage
    patch_sizes: null  # by default from the image size
    keep: 0.6  # the share of the patches that a candidate keeps
    parents: 10  # the masks that go on to the next stage
    images: 8  # that a candidate is rated on
  heat_maps: null  # Fourier heat maps; by default in a mitigation with the paper's measures
  heat_map_norm: null  # of the added wave; by default from the image size
