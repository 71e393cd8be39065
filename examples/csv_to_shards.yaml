# A table of images to a pack, with no Python. It needs `pip install "apache-beam[yaml]"`.
#
# python -m apache_beam.yaml.main --yaml_pipeline_file examples/csv_to_shards.yaml \
#     --jinja_variables '{"providers": "PROVIDERS", "table": "animals.csv", "output": "out/animals"}'
#
# PROVIDERS is what `python -m beam_prep.beam_yaml` prints.
pipeline:
  transforms:
    - type: ReadFromCsv
      config:
        path: "{{ table }}"
    - type: WriteDataset
      input: ReadFromCsv
      config:
        image: path
        label: species
        recipe: pack
        format: parquet
        output: "{{ output }}"
        error_handling:
          output: failed
    - type: WriteToJson
      input: WriteDataset.failed
      config:
        path: "{{ output }}-failed/rows"

providers:
  - include: "{{ providers }}"
