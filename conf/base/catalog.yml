# The resolver `study` gives the values of Parameters.catalog_values. A dataset that is `supplied`
# is read from the user's `source`, and the nodes that would make it are passed. One with no
# `filepath` is always the user's.

_layer:
  raw: &raw {kedro-viz: {layer: raw}}
  intermediate: &intermediate {kedro-viz: {layer: intermediate}}
  primary: &primary {kedro-viz: {layer: primary}}
  models: &models {kedro-viz: {layer: models}}
  model_input: &model_input {kedro-viz: {layer: model_input}}
  feature: &feature {kedro-viz: {layer: feature}}
  model_output: &model_output {kedro-viz: {layer: model_output}}
  reporting: &reporting {kedro-viz: {layer: reporting}}

_record: &record
  type: freq_shortcuts.datasets.results.RecordDataset

_table: &table
  type: freq_shortcuts.datasets.results.TableDataset
  metadata: *model_output

_report: &report
  type: freq_shortcuts.datasets.results.ReportDataset
  filepath: data/08_reporting/${study:name}
  copy_to: ${study:out}
  metadata: *reporting

# Images. Studies with the same `synthesis` settings share the synthetic datasets.

"syn_b{band}_{part}":
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  filepath: data/01_raw/synthetic-${study:synthesis}/syn_b{band}_{part}.safetensors
  supplied: ${study:own_images}
  metadata: *raw

"shapes_{part}":
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  filepath: data/01_raw/synthetic-${study:synthesis}/shapes_{part}.safetensors
  supplied: ${study:own_images}
  metadata: *raw

unplanted_train_images:
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  filepath: data/02_intermediate/${study:name}/unplanted_train_images.safetensors
  supplied: ${study:own_images}
  source: ${study:train_images}
  options: ${study:image_options}
  purpose: train
  metadata: *intermediate

unplanted_images:
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  filepath: data/02_intermediate/${study:name}/unplanted_images.safetensors
  supplied: ${study:own_images}
  source: ${study:images}
  options: ${study:image_options}
  probe_seed: ${study:probe_seed}
  metadata: *intermediate

train_images:
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  filepath: data/03_primary/${study:name}/train_images.safetensors
  supplied: ${study:train_images_as_given}
  source: ${study:train_images}
  options: ${study:image_options}
  purpose: train
  metadata: *primary

images:
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  filepath: data/03_primary/${study:name}/images.safetensors
  supplied: ${study:images_as_given}
  source: ${study:images}
  options: ${study:image_options}
  probe_seed: ${study:probe_seed}
  metadata: *primary

planted_train_files:
  type: freq_shortcuts.datasets.results.PictureFolderDataset
  filepath: data/03_primary/${study:name}/planted_train
  metadata: *primary

planted_test_files:
  type: freq_shortcuts.datasets.results.PictureFolderDataset
  filepath: data/03_primary/${study:name}/planted_test
  metadata: *primary

stylised_images:
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  source: ${study:stylised_images}
  options: ${study:class_options}
  purpose: train
  metadata: *raw

image_splits:
  type: freq_shortcuts.datasets.inputs.SplitsDataset
  source: ${study:split_images}
  options: ${study:image_options}
  metadata: *raw

shifted_images:
  type: freq_shortcuts.datasets.inputs.FurtherImagesDataset
  source: ${study:shifted_images}
  options: ${study:shifted_options}
  metadata: *raw

ood_images:
  type: freq_shortcuts.datasets.inputs.OodImagesDataset
  source: ${study:ood_images}
  class_map: ${study:ood_class_map}
  metadata: *raw

labelled_cases:
  type: freq_shortcuts.datasets.inputs.CasesDataset
  source: ${study:cases}
  metadata: *raw

# An inspection, whose report is that of the study <study>.inspection

inspection:
  <<: *record
  filepath: data/07_model_output/${study:name}/inspection.safetensors
  metadata: *model_output

inspection_report:
  <<: *report
  filepath: data/08_reporting/${study:name}.inspection
  of: inspection

# The model

checkpoint:
  type: freq_shortcuts.datasets.base.ScratchDataset
  path: data/06_models/${study:name}/checkpoint.safetensors

classifier:
  type: freq_shortcuts.datasets.inputs.ClassifierDataset
  filepath: data/06_models/${study:name}/classifier.safetensors
  supplied: ${study:own_model}
  source: ${study:model}
  options: ${study:model_options}
  task: ${study:task}
  metadata: *models

binding:
  <<: *record
  filepath: data/06_models/${study:name}/binding.safetensors
  metadata: *models

training_curves:
  <<: *record
  filepath: data/06_models/${study:name}/training_curves.safetensors
  metadata: *models

# Filtered test sets. An audit's report shows them if they are stored and fresh.

filtered_sets:
  type: freq_shortcuts.datasets.results.FilteredSetsDataset
  filepath: data/05_model_input/${study:name}/filtered_sets.safetensors
  optional: true
  metadata: *model_input

confusion:
  <<: *table
  schema: CONFUSION
  filepath: data/07_model_output/${study:name}/confusion.parquet

filtered_rates:
  <<: *table
  schema: FILTERED_RATES
  filepath: data/07_model_output/${study:name}/filtered_rates.parquet
  optional: true

relative_confusion:
  <<: *table
  schema: RELATIVE_CONFUSION
  filepath: data/07_model_output/${study:name}/relative_confusion.parquet
  optional: true

# The audit

plan:
  <<: *record
  filepath: data/05_model_input/${study:name}/plan.safetensors
  metadata: *model_input

audited_images:
  type: freq_shortcuts.datasets.results.PreparedImagesDataset
  filepath: data/05_model_input/${study:name}/audited_images.parquet
  metadata: *model_input

search_images:
  type: freq_shortcuts.datasets.results.PreparedImagesDataset
  filepath: data/05_model_input/${study:name}/search_images.parquet
  metadata: *model_input

held_out_images:
  type: freq_shortcuts.datasets.results.PreparedImagesDataset
  filepath: data/05_model_input/${study:name}/held_out_images.parquet
  metadata: *model_input

search_scores:
  <<: *record
  filepath: data/04_feature/${study:name}/search_scores.safetensors
  metadata: *feature

candidates:
  <<: *record
  filepath: data/04_feature/${study:name}/candidates.safetensors
  metadata: *feature

cues:
  <<: *record
  filepath: data/04_feature/${study:name}/cues.safetensors
  metadata: *feature

traces:
  <<: *record
  filepath: data/04_feature/${study:name}/traces.safetensors
  metadata: *feature

trace_observations:
  <<: *table
  schema: OBSERVATIONS
  filepath: data/07_model_output/${study:name}/trace_observations.parquet

findings:
  <<: *table
  schema: FINDINGS
  filepath: data/07_model_output/${study:name}/findings.parquet

search_observations:
  <<: *table
  schema: OBSERVATIONS
  filepath: data/07_model_output/${study:name}/search_observations.parquet

observations:
  <<: *table
  schema: OBSERVATIONS
  filepath: data/07_model_output/${study:name}/observations.parquet

judgements:
  <<: *table
  schema: JUDGEMENTS
  filepath: data/07_model_output/${study:name}/judgements.parquet

verdicts:
  <<: *table
  schema: VERDICT_TABLE
  filepath: data/07_model_output/${study:name}/verdicts.parquet

curve_rates:
  <<: *table
  schema: RATES
  filepath: data/07_model_output/${study:name}/curve_rates.parquet

shifted_recall:
  <<: *table
  schema: RECALL
  filepath: data/07_model_output/${study:name}/shifted_recall.parquet

tuned_thresholds:
  <<: *record
  filepath: data/07_model_output/${study:name}/tuned_thresholds.safetensors
  metadata: *model_output

explanations:
  <<: *record
  filepath: data/07_model_output/${study:name}/explanations.safetensors
  metadata: *model_output

fourier_heat_maps:
  <<: *record
  filepath: data/07_model_output/${study:name}/fourier_heat_maps.safetensors
  metadata: *model_output

reliance:
  <<: *record
  filepath: data/07_model_output/${study:name}/reliance.safetensors
  metadata: *model_output

expected_accuracy:
  <<: *record
  filepath: data/07_model_output/${study:name}/expected_accuracy.safetensors
  metadata: *model_output

image_lists:
  <<: *record
  filepath: data/07_model_output/${study:name}/image_lists.safetensors
  metadata: *model_output

verdict_result:
  <<: *record
  filepath: data/07_model_output/${study:name}/verdict_result.safetensors
  metadata: *model_output

audit_result:
  type: freq_shortcuts.datasets.results.AuditDataset
  filepath: data/07_model_output/${study:name}/audit
  metadata: *model_output

# The paper's measures

adcs:
  <<: *record
  filepath: data/04_feature/${study:name}/adcs.safetensors
  metadata: *feature

scores:
  <<: *record
  filepath: data/04_feature/${study:name}/scores.safetensors
  metadata: *feature

dfms:
  <<: *record
  filepath: data/04_feature/${study:name}/dfms.safetensors
  metadata: *feature

dfm_rates:
  <<: *table
  schema: RATES
  filepath: data/07_model_output/${study:name}/dfm_rates.parquet

transfer:
  <<: *table
  schema: TRANSFER
  filepath: data/07_model_output/${study:name}/transfer.parquet

tuned_rule:
  <<: *record
  filepath: data/07_model_output/${study:name}/tuned_rule.safetensors
  metadata: *model_output

# The report

command:
  type: freq_shortcuts.datasets.base.ScratchDataset

report: *report

preview:  # the report before the paper's measures are in it
  type: freq_shortcuts.datasets.results.PreviewDataset
  filepath: data/08_reporting/${study:name}
  copy_to: ${study:out}

previewed:
  type: freq_shortcuts.datasets.base.ScratchDataset

# A mitigation. Its second audit is the study <study>.after. It has no layers, which can't loop.

mitigation_checkpoint:
  type: freq_shortcuts.datasets.base.ScratchDataset
  path: data/06_models/${study:name}.after/checkpoint.safetensors

mitigated_classifier:
  type: freq_shortcuts.datasets.results.ModelFileDataset
  filepath: data/06_models/${study:name}.after/classifier.safetensors
  copy_to: ${study:out_after}

"after.{part}_images":
  type: freq_shortcuts.datasets.results.PreparedImagesDataset
  filepath: data/05_model_input/${study:name}.after/{part}_images.parquet

"after.{step}":
  <<: *record
  filepath: data/07_model_output/${study:name}.after/{step}.safetensors

after.audit_result:
  type: freq_shortcuts.datasets.results.AuditDataset
  filepath: data/07_model_output/${study:name}.after/audit

after.filtered_sets: *record  # with no filepath, these three are None
after.filtered_rates: *record
after.relative_confusion: *record

after.report:
  <<: *report
  filepath: data/08_reporting/${study:name}.after
  copy_to: ${study:out_after}

after.comparison_report:
  <<: *report
  filepath: data/08_reporting/${study:name}.comparison
  copy_to: ${study:out_comparison}
  of: comparison

# A comparison of finished studies

compared_studies:
  type: freq_shortcuts.datasets.inputs.StudiesDataset
  path: data/08_reporting
  source: ${study:compare}
  metadata: *model_output

comparison_report:
  <<: *report
  of: comparison

# A grid. The hooks run each cell as a study of its own, and gather the results.

cell_results:
  type: freq_shortcuts.datasets.base.ScratchDataset
  metadata: *model_output

grid_report:
  <<: *report
  of: grid

# The reproduction of the paper

"cifar10_{part}":
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  source: ${study:reproduction_data}/cifar10/{part}
  metadata: *raw

"cifar4_{part}":  # every third class
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  source: ${study:reproduction_data}/cifar10/{part}
  options: {classes: [airplane, cat, frog, truck]}
  metadata: *raw

imagenette:
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  source: ${study:reproduction_data}/imagenette
  metadata: *raw

pacs_photos:
  type: freq_shortcuts.datasets.inputs.ImagesDataset
  source: ${study:reproduction_data}/pacs/photo
  metadata: *raw

pacs_renditions:
  type: freq_shortcuts.datasets.inputs.OodImagesDataset
  source: ${study:reproduction_data}/pacs/renditions
  class_map: null
  metadata: *raw

"published_resnet{depth}":
  type: freq_shortcuts.datasets.inputs.CifarResnetDataset
  source: ${study:reproduction_data}/cifar10_resnets/resnet{depth}.safetensors
  metadata: *models

checkpoints:
  type: freq_shortcuts.datasets.base.ScratchDataset
  path: data/06_models/${study:name}/checkpoints

"examined_{family}":
  <<: *record
  filepath: data/07_model_output/${study:name}/examined_{family}.safetensors
  metadata: *model_output

claims:
  <<: *record
  filepath: data/07_model_output/${study:name}/claims.safetensors
  metadata: *model_output

reproduction_report:
  <<: *report
  of: reproduction

# These pass from node to node in memory, uncopied.

remedy: &in_memory
  type: MemoryDataset
  copy_mode: assign

comparison: *in_memory
after.comparison: *in_memory
after.compared_studies: *in_memory
