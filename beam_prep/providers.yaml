# For Beam YAML: `include` this file under `providers`, or copy this entry there.
- type: python
  config: {}
  transforms:
    ReadDataset: beam_prep.beam_yaml.ReadDataset
    WriteDataset: beam_prep.beam_yaml.WriteDataset
