# The resolver `study` gives the values of Parameters.catalog_values. A dataset that is `supplied`
# is read from the user's `source`, and the nodes that would make it don't run.

_layer:
  raw: &raw {kedro-viz: {layer: raw}}
  intermediate: &intermediate {kedro-viz: {layer: intermediate}}
  primary: &primary {kedro-viz: {layer: primary}}
  models: &models {kedro-viz: {layer: models}}
  model_input: &model_input {kedro-viz: {layer: model_input}}
  model_output: &model_output {kedro-viz: {layer: model_output}}
  reporting: &reporting {kedro-viz: {layer: reporting}}

# Images. Studies with the same `synthesis` settings share the synthetic datasets.

"syn_b{band}_{part}":
  type: freq_shortcuts.datasets.ImagesDataset
  filepath: data/01_raw/synthetic-${study:synthesis}/syn_b{band}_{part}.safetensors
  metadata: *raw

"shapes_{part}":
  type: freq_shortcuts.datasets.ImagesDataset
  filepath: data/01_raw/synthetic-${study:synthesis}/shapes_{part}.safetensors
  metadata: *raw

unplanted_train_images:
  type: freq_shortcuts.datasets.ImagesDataset
  supplied: ${study:own_images}
  source: ${study:train_images}
  options: ${study:image_options}
  purpose: train
  metadata: *intermediate

unplanted_images:
  type: freq_shortcuts.datasets.ImagesDataset
  supplied: ${study:own_images}
  source: ${study:images}
  options: ${study:image_options}
  metadata: *intermediate

train_images:
  type: freq_shortcuts.datasets.ImagesDataset
  filepath: data/03_primary/${study:name}/train_images.safetensors
  supplied: ${study:train_images_as_given}
  source: ${study:train_images}
  options: ${study:image_options}
  purpose: train
  metadata: *primary

images:
  type: freq_shortcuts.datasets.ImagesDataset
  filepath: data/03_primary/${study:name}/images.safetensors
  supplied: ${study:images_as_given}
  source: ${study:images}
  options: ${study:image_options}
  metadata: *primary

planted_train_files:
  type: freq_shortcuts.datasets.PictureFolderDataset
  path: data/03_primary/${study:name}/planted_train
  metadata: *primary

planted_test_files:
  type: freq_shortcuts.datasets.PictureFolderDataset
  path: data/03_primary/${study:name}/planted_test
  metadata: *primary

stylised_images:
  type: freq_shortcuts.datasets.ImagesDataset
  supplied: true
  source: ${study:stylised_images}
  options: ${study:class_options}
  purpose: train
  metadata: *raw

shifted_images:
  type: freq_shortcuts.datasets.ImagesDataset
  supplied: true
  source: ${study:shifted_images}
  options: ${study:shifted_options}
  metadata: *raw

ood_images:
  type: freq_shortcuts.datasets.OodImagesDataset
  source: ${study:ood_images}
  class_map: ${study:ood_class_map}
  metadata: *raw

labelled_cases:
  type: freq_shortcuts.datasets.CasesDataset
  source: ${study:cases}
  metadata: *raw

# The model

checkpoint:
  type: freq_shortcuts.datasets.ScratchDataset
  path: data/06_models/${study:name}/checkpoint.safetensors

classifier:
  type: freq_shortcuts.datasets.ClassifierDataset
  filepath: data/06_models/${study:name}/classifier.safetensors
  supplied: ${study:own_model}
  source: ${study:model}
  options: ${study:model_options}
  metadata: *models

# Filtered test sets

filtered_sets:
  type: freq_shortcuts.datasets.FilteredSetsDataset
  filepath: data/05_model_input/${study:name}/filtered_sets.safetensors
  metadata: *model_input

confusion:
  type: pandas.ParquetDataset
  filepath: data/07_model_output/${study:name}/confusion.parquet
  metadata: *model_output

filtered_rates:
  type: pandas.ParquetDataset
  filepath: data/07_model_output/${study:name}/filtered_rates.parquet
  metadata: *model_output

relative_confusion:
  type: pandas.ParquetDataset
  filepath: data/07_model_output/${study:name}/relative_confusion.parquet
  metadata: *model_output

# The audit

job_cache:
  type: freq_shortcuts.datasets.ScratchDataset
  path: data/04_feature/${study:name}/jobs

verdicts:
  type: pandas.ParquetDataset
  filepath: data/07_model_output/${study:name}/verdicts.parquet
  metadata: *model_output

audit_result:
  type: freq_shortcuts.datasets.AuditDataset
  filepath: data/07_model_output/${study:name}/audit
  metadata: *model_output

# The report

filtering_exhibits:
  type: freq_shortcuts.datasets.OptionalDataset
  metadata: *reporting

command:
  type: freq_shortcuts.datasets.OptionalDataset

report:
  type: freq_shortcuts.datasets.ReportDataset
  filepath: data/08_reporting/${study:name}
  copy_to: ${study:out}
  metadata: *reporting

# A mitigation. Its second audit is the study <study>.after.

mitigation_checkpoint:
  type: freq_shortcuts.datasets.ScratchDataset
  path: data/06_models/${study:name}.after/checkpoint.safetensors

mitigated_model_file:
  type: freq_shortcuts.datasets.ModelFileDataset
  path: data/06_models/${study:name}.after
  copy_to: ${study:out_after}
  metadata: *models

after.audit_result:
  type: freq_shortcuts.datasets.AuditDataset
  filepath: data/07_model_output/${study:name}.after/audit
  metadata: *model_output

after.filtering_exhibits:
  type: freq_shortcuts.datasets.OptionalDataset

after.report:
  type: freq_shortcuts.datasets.ReportDataset
  filepath: data/08_reporting/${study:name}.after
  copy_to: ${study:out_after}
  metadata: *reporting

after.comparison_report:
  type: freq_shortcuts.datasets.ReportDataset
  filepath: data/08_reporting/${study:name}.comparison
  copy_to: ${study:out_comparison}
  metadata: *reporting

# A comparison of finished studies

compared_studies:
  type: freq_shortcuts.datasets.StudiesDataset
  path: data/08_reporting
  studies: ${study:compare}
  metadata: *model_output

comparison_report:
  type: freq_shortcuts.datasets.ReportDataset
  filepath: data/08_reporting/${study:name}
  copy_to: ${study:out}
  metadata: *reporting

# A grid. The session runs each cell as a study of its own, and gathers the results.

cell_results:
  type: freq_shortcuts.datasets.OptionalDataset
  metadata: *model_output

grid_report:
  type: freq_shortcuts.datasets.ReportDataset
  filepath: data/08_reporting/${study:name}
  copy_to: ${study:out}
  metadata: *reporting

# Everything else passes from node to node in memory, uncopied.

"{in_memory}":
  type: MemoryDataset
  copy_mode: assign
