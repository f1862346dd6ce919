site_name: hyperkernels
site_description: Classifiers, regressors and novelty detectors that learn the kernel from a raw table
use_directory_urls: false # so that site/index.html can be opened without a server
exclude_docs: tools/
hooks: [docs/tools/hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# index.md, CHANGELOG.md, CONTRIBUTING.md and the pages of the reference come from the hooks.
nav:
  - Home: index.md
  - Start:
      - tutorial.md
      - estimators.md
      - glossary.md
  - Your data:
      - tables.md
      - Text: text.md
      - groups.md
      - files.md
      - warnings.md
  - Predict:
      - classification.md
      - regression.md
      - uncertainty.md
      - knowledge.md
      - Outliers and novelty: novelty.md
      - experiments.md
  - Check a model:
      - evaluating.md
      - explaining.md
  - Scale and deploy:
      - large.md
      - serving.md
      - Compact models and ONNX: deploying.md
      - model-format.md
  - Your own kernels:
      - hyperkernels.md
      - Kernel design: kernel-design.md
  - Reference:
      - commands.md
      - API: [api.md]
      - limits.md
      - CHANGELOG.md
  - Method and evidence:
      - method.md
      - benchmarks.md
      - paper-results.md
      - Solving without an SDP: reduction.md
  - Develop:
      - CONTRIBUTING.md
      - code-map.md

theme:
  name: material
  font: false # the site fetches nothing from other hosts
  features:
    - content.code.copy
    - navigation.footer
    - search.highlight
  palette:
    primary: blue grey
    accent: indigo
extra_css: [style.css]
extra:
  generator: false

markdown_extensions:
  - pymdownx.betterem:
      smart_enable: all # α* is a symbol, and starts no emphasis
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors of code hosts, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search:
      separator: '[\s\-_.,:;()=`]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/tools/docstrings.py]
            line_length: 80
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
