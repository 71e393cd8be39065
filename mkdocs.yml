site_name: beam_prep
site_dir: out/site
theme: {name: readthedocs, highlightjs: false}
hooks: [scripts/mkdocs_hooks.py]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - Start:
      - index.md
      - tutorial.md
  - How to:
      - checking.md
      - editing.md
      - versions.md
      - tiles.md
      - packing.md
      - seeing.md
      - training.md
      - trainers.md
      - calibration.md
      - custom.md
      - beam.md
      - runners.md
      - buckets.md
      - migrating.md
  - Reference:
      - options.md
      - recipes.md
      - built-in-recipes.md
      - operations.md
      - sources.md
      - imports.md
      - output.md
      - findings.md
      - python.md
      - guarantees.md
      - performance.md
      - architecture.md
      - CHANGELOG.md
