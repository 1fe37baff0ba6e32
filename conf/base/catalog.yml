# The resolver `study` gives the values of Parameters.catalog_values, such as the study's name.
# `if_empty` is what kedro-viz shows in place of a preview, where a dataset has no content.

# What you may bring. Each is empty unless its parameter is set.

own_images:
  type: freq_shortcuts.datasets.inputs.OwnImagesDataset
  source: ${study:own_images}
  metadata:
    kedro-viz: {layer: raw}
    if_empty: No images were given, so the study draws its own. Set images to give yours.

image_splits:
  type: freq_shortcuts.datasets.inputs.SplitsDataset
  source: ${study:split_images}
  options: ${study:image_options}
  metadata:
    kedro-viz: {layer: raw}
    if_empty: The inspection reads the study's training and test images, and no other splits.

_own_model: &own_model
  source: ${study:model}
  options: ${study:model_options}
  task: ${study:task}
  path: data

own_model:
  <<: *own_model
  type: freq_shortcuts.datasets.inputs.OwnModelDataset
  metadata:
    kedro-viz: {layer: raw}
    if_empty: No model was given, so the study trains one. Set model to give yours.

reference_model:
  type: freq_shortcuts.datasets.inputs.ReferenceModelDataset
  source: ${study:reference_model}
  size: ${study:reference_size}
  metadata:
    kedro-viz: {layer: raw}
    if_empty: &no_deployment_images No deployment images were given. Set shifted_images to give some.

ood_images:
  type: freq_shortcuts.datasets.inputs.OodImagesDataset
  source: ${study:ood_images}
  class_map: ${study:ood_class_map}
  metadata:
    kedro-viz: {layer: raw}
    if_empty: No out-of-distribution images were given. Set ood_images to give some.

labelled_cases:
  type: freq_shortcuts.datasets.inputs.CasesDataset
  source: ${study:cases}
  metadata: {kedro-viz: {layer: raw}}

baseline:
  type: freq_shortcuts.datasets.inputs.StudyDataset
  source: ${study:baseline}
  label: ${study:label}
  path: data/08_reporting
  metadata:
    kedro-viz: {layer: raw}
    if_empty: No baseline was given. Set baseline to compare with an earlier audit.

# data_synthesis. Studies with the same `synthesis` settings share the synthetic datasets.

synthetic_datasets:
  type: freq_shortcuts.datasets.results.DrawnImagesDataset
  path: data/01_raw/synthetic-${study:synthesis}
  metadata:
    kedro-viz: {layer: intermediate}
    if_empty: No run has drawn these datasets. A study of your own images needs none.

chosen_images:
  type: MemoryDataset
  copy_mode: assign

images:
  type: freq_shortcuts.datasets.results.StudyImagesDataset
  path: data/03_primary/${study:name}
  own: ${study:own_images}
  metadata: {kedro-viz: {layer: primary}}

# training

checkpoint:
  type: freq_shortcuts.datasets.base.ScratchDataset
  path: data/06_models/${study:name}/checkpoint.safetensors

_classifier: &classifier
  filepath: data/06_models/${study:name}/classifier.safetensors
  own: *own_model

classifier:
  <<: *classifier
  type: freq_shortcuts.datasets.results.ClassifierDataset
  metadata: {kedro-viz: {layer: models}}

training_history:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/06_models/${study:name}/training_history.parquet
  metadata:
    kedro-viz: {layer: models}
    if_empty: The model was given and not trained here, so it has no training history.

learning_dynamics:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/06_models/${study:name}/learning_dynamics.parquet
  metadata:
    kedro-viz: {layer: models}
    if_empty: None were recorded, since the model was given or training.dynamics.iterations is 0.

bound_model:
  type: freq_shortcuts.datasets.results.BoundModelDataset
  filepath: data/06_models/${study:name}/binding.safetensors
  classifier: *classifier
  compute: ${study:compute}
  jobs:
    path: data/04_feature/${study:name}/jobs
  metadata: {kedro-viz: {layer: models}}

# filtering

filtered_sets:
  type: freq_shortcuts.datasets.results.FilteredSetsDataset
  filepath: data/05_model_input/${study:name}/filtered_sets.safetensors
  metadata: {kedro-viz: {layer: model_input}}

confusion:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/07_model_output/${study:name}/confusion.parquet
  metadata: {kedro-viz: {layer: model_output}}

filtered_rates:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/07_model_output/${study:name}/filtered_rates.parquet
  metadata: {kedro-viz: {layer: model_output}}

relative_confusion:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/07_model_output/${study:name}/relative_confusion.parquet
  metadata: {kedro-viz: {layer: model_output}}

# shortcut_analysis

audited_images:
  type: freq_shortcuts.datasets.results.SampleDataset
  filepath: data/05_model_input/${study:name}/audited_images.parquet
  metadata: {kedro-viz: {layer: model_input}}

gaps:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/gaps.safetensors
  metadata: {kedro-viz: {layer: feature}}

differences:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/differences.safetensors
  metadata:
    kedro-viz: {layer: feature}
    if_empty: No class stands out from the others, so there is no difference to name.

shifted_predictions:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/shifted_predictions.safetensors
  shown: table
  metadata:
    kedro-viz: {layer: feature}
    if_empty: *no_deployment_images

reference_features:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/reference_features.safetensors
  metadata:
    kedro-viz: {layer: feature}
    if_empty: No deployment images without labels were given, and only those need features.

shift_estimate:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/shift_estimate.safetensors
  shown: shift.by_class
  metadata:
    kedro-viz: {layer: feature}
    if_empty: *no_deployment_images

shift_by_part:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/shift_by_part.safetensors
  shown: shift.by_part
  metadata:
    kedro-viz: {layer: feature}
    if_empty: No deployment images were given that are divided into sites or periods.

shift:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/shift.safetensors
  shown: shift.images
  metadata:
    kedro-viz: {layer: feature}
    if_empty: *no_deployment_images

sources:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/04_feature/${study:name}/sources.safetensors
  metadata: {kedro-viz: {layer: feature}}

adcs:
  type: freq_shortcuts.datasets.results.MapsDataset
  filepath: data/04_feature/${study:name}/adcs.safetensors
  metadata:
    kedro-viz: {layer: feature}
    if_empty: &no_paper The paper's measures were skipped, since audit.paper is false.

observations:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/07_model_output/${study:name}/observations.parquet
  metadata:
    kedro-viz:
      layer: model_output
      preview_args: {columns: [name, edit, image, own, before, after]}

evidence:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/07_model_output/${study:name}/evidence.safetensors
  metadata: {kedro-viz: {layer: model_output}}

trials:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/07_model_output/${study:name}/trials.parquet
  metadata:
    kedro-viz: {layer: model_output}
    if_empty: Nothing was tuned, since audit.thresholds were given and audit.paper is false.

thresholds:
  type: freq_shortcuts.datasets.stock.SettingsDataset
  filepath: data/07_model_output/${study:name}/thresholds.json
  metadata: {kedro-viz: {layer: model_output}}

verdicts:
  type: freq_shortcuts.datasets.stock.TableDataset
  filepath: data/07_model_output/${study:name}/verdicts.parquet
  metadata:
    kedro-viz:
      layer: model_output
      preview_args: {columns: [class, verdict, cause, gap, lost, drawn_in, n_images]}

verdict_result:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/07_model_output/${study:name}/verdict_result.safetensors
  metadata: {kedro-viz: {layer: model_output}}

dfms:
  type: freq_shortcuts.datasets.results.MapsDataset
  filepath: data/07_model_output/${study:name}/dfms.safetensors
  metadata:
    kedro-viz: {layer: model_output}
    if_empty: *no_paper

dfm_rates:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/07_model_output/${study:name}/dfm_rates.safetensors
  shown: rates
  metadata:
    kedro-viz: {layer: model_output}
    if_empty: *no_paper

audit_result:
  type: freq_shortcuts.datasets.results.AuditDataset
  path: data/07_model_output/${study:name}/audit
  metadata: {kedro-viz: {layer: model_output}}

# reporting

command:
  type: freq_shortcuts.datasets.base.ScratchDataset
  metadata:
    if_empty: This is the command of a run, which is kept only in its report and in MLflow.

first_report:
  type: freq_shortcuts.datasets.results.FirstReportDataset
  path: data/08_reporting/${study:name}
  copy_to: ${study:out}
  metadata: {kedro-viz: {layer: reporting}}

report:
  type: freq_shortcuts.datasets.results.ReportDataset
  path: data/08_reporting/${study:name}
  copy_to: ${study:out}
  metadata: {kedro-viz: {layer: reporting}}

# inspection

inspection:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/07_model_output/${study:name}/inspection.safetensors
  shown: verdicts
  metadata: {kedro-viz: {layer: model_output}}

inspection_report:
  type: freq_shortcuts.datasets.results.ReportDataset
  path: data/08_reporting/${study:name}.inspection
  copy_to: ${study:out}
  of: inspection
  metadata: {kedro-viz: {layer: reporting}}

# reproduction

checkpoints:
  type: freq_shortcuts.datasets.base.ScratchDataset
  path: data/06_models/${study:name}/checkpoints

"examined_{part}":
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/07_model_output/${study:name}/examined_{part}.safetensors
  metadata:
    kedro-viz: {layer: model_output}
    if_empty: This part is not among reproduction.parts.

claims:
  type: freq_shortcuts.datasets.results.RecordDataset
  filepath: data/07_model_output/${study:name}/claims.safetensors
  shown: claims
  metadata: {kedro-viz: {layer: model_output}}

reproduction_report:
  type: freq_shortcuts.datasets.results.ReportDataset
  path: data/08_reporting/${study:name}
  copy_to: ${study:out}
  of: reproduction
  metadata: {kedro-viz: {layer: reporting}}
