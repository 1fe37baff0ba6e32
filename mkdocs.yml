site_name: freq_shortcuts
site_description: Find the frequency shortcuts that an image classifier has learned.

# This folder holds only symbolic links, in the repository's layout. So a relative link that works
# in the plain Markdown works on the site too.
docs_dir: docs_site
site_dir: build/docs
use_directory_urls: false
strict: true
exclude_docs: |
  *.py
  *.pyc

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The pages load nothing from other hosts.
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            docstring_section_style: list
            filters: ["!^_", "!^of_format_"] # The latter are migrations of stored results.

nav:
  - README.md
  - Getting started:
      - Tutorial: docs/tutorial.md
      - An example on real photos: docs/leaves.md
      - Your model and your images: docs/inputs.md
      - Glossary: docs/glossary.md
  - Guides:
      - Inspecting images: docs/inspecting.md
      - Reading a verdict: docs/verdicts.md
      - Deployment images: docs/deployment.md
      - Fixing a model: docs/mitigation.md
      - In CI: docs/ci.md
      - MLflow and kedro-viz: docs/tracking.md
      - The Python library: docs/library.md
  - Reference:
      - API: docs/api.md
      - Settings: docs/settings.md
      - Pipelines and outputs: docs/outputs.md
      - Speed and scale: docs/scaling.md
      - Method: docs/method.md
      - Benchmarks: docs/benchmarks.md
  - The paper:
      - Figures and tables: docs/paper.md
      - Claims: docs/reproduction.md
      - Running the experiments: docs/experiments.md
  - Project:
      - Changelog: CHANGELOG.md
      - Development: docs/development.md
