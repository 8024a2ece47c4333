site_name: imbtree
site_description: A fast, exact C4.5-style decision tree that finds the rare class
site_dir: build/site
use_directory_urls: false  # so that the site opens from a folder
strict: true

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Tutorial: tutorial.md
  - Worked example: loan-review.md
  - Guides:
      - models.md
      - input.md
      - files.md
      - decisions.md
      - metrics.md
      - validation.md
      - report.md
      - monitoring.md
      - tuning.md
      - export.md
      - reasons.md
      - sql.md
      - model-format.md
      - command-line.md
      - dask.md
      - from-scikit-learn.md
      - from-weka.md
  - api.md
  - Background:
      - method.md
      - quality.md
      - small-trees.md
      - performance.md
      - paper.md
      - limits.md
      - architecture.md

theme:
  name: material
  font: false  # no request to a font service
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true  # some docstrings are put together at import
            docstring_style: numpy
            docstring_section_style: list
            filters:
              - "!^_"
              - "!_$"  # fitted attributes, which the class's docstring lists
              - "!^set_.*_request$"
              - "!^(get_trees|get_vote|with_tested_levels)$"  # for imbtree's own packages
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
