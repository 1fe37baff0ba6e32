# mitigation. Its second audit is the study <study>.after. It has no layers, which can't loop.

split_images: &in_memory
  type: MemoryDataset
  copy_mode: assign

treatment: *in_memory
mitigated_classifier: *in_memory
retest_images: *in_memory
proof: *in_memory
entry_page: *in_memory
"after.{step}": *in_memory

mitigation_checkpoint:
  type: freq_shortcuts.datasets.base.ScratchDataset
  path: data/06_models/${study:name}.after/checkpoint.safetensors

new_model:
  type: freq_shortcuts.datasets.results.NewModelDataset
  path: data/06_models/${study:name}.after
  copy_to: ${study:out_after}

after.audit_result:
  type: freq_shortcuts.datasets.results.AuditDataset
  path: data/07_model_output/${study:name}.after/audit

after.report:
  type: freq_shortcuts.datasets.results.ReportDataset
  path: data/08_reporting/${study:name}.after
  copy_to: ${study:out_after}

after.comparison_report:
  type: freq_shortcuts.datasets.results.ReportDataset
  path: data/08_reporting/${study:name}.comparison
  copy_to: ${study:out_comparison}
  of: comparison

# comparison

compared_studies:
  type: freq_shortcuts.datasets.inputs.StudiesDataset
  source: ${study:compare}
  path: data/08_reporting
  metadata: {kedro-viz: {layer: raw}}

comparison: *in_memory

comparison_report:
  type: freq_shortcuts.datasets.results.ReportDataset
  path: data/08_reporting/${study:name}
  copy_to: ${study:out}
  of: comparison
  metadata: {kedro-viz: {layer: reporting}}
