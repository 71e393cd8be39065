# Written by surface.py: what release 1.1 added or extended.
python:
  beam_prep.Annotation: [box, label, area=None, crowd=False, segmentation=..., difficult=False,
    truncated=False, pose='', keypoints=(), corners=()]
  beam_prep.Edit: [job]
  beam_prep.Edit.expand: [self, references]
  beam_prep.Job.for_split: [self, name]
  beam_prep.Job.seed: null
  beam_prep.Job.settings: null
  beam_prep.Listing: [references=(), classes=(), split=None, boxes='corners', complete=..., labels=None,
    keypoint_names=(), flip_order=()]
  beam_prep.Loader: null
  beam_prep.Loader.classes: null
  beam_prep.Loader.close: [self]
  beam_prep.Loader.epoch: [self, epoch, start_step=0]
  beam_prep.Loader.samples: null
  beam_prep.Loader.skipped: null
  beam_prep.Merge: [job]
  beam_prep.Merge.expand: [self, references]
  beam_prep.PartitionSplits: [job]
  beam_prep.PartitionSplits.expand: [self, references]
  beam_prep.load: [recipe, '*', input, rank=0, world_size=1, workers=None, set=None, '**options']
  beam_prep.run: [recipe, '*', input, output, workers=None, runner=None, beam_args=(), progress=False,
    set=None, '**options']
  beam_prep.transforms.Arrangement: []
  beam_prep.transforms.Arrangement.__call__: [self, samples, context]
  beam_prep.transforms.Arrangement.encoded_field: null
  beam_prep.transforms.Arrangement.fields: [self]
  beam_prep.transforms.Arrangement.image_field: null
  beam_prep.transforms.Arrangement.label_length: [self, text]
  beam_prep.transforms.Arrangement.needs: [self]
  beam_prep.transforms.Arrangement.objection: [self, listed]
  beam_prep.transforms.Arrangement.side_files: [self, context]
  beam_prep.transforms.Arrangement.to_scene: [self, scene, columns, slot, context]
  beam_prep.transforms.Arrangement.wants: [self]
  beam_prep.transforms.Context: [classes=(), class_ids=(), tensor=..., 'canvas=(0, 0)', image_format=None,
    jpeg_quality=95, notes=..., keypoint_names=()]
  beam_prep.transforms.Context.first_objects: [self, sample, limit]
  beam_prep.transforms.Context.note: [self, sample, reason, detail]
  beam_prep.transforms.Field: [dtype, shape=(), nesting=0]
  beam_prep.transforms.Mixup.partner_count: null
  beam_prep.transforms.Mosaic: [size, epochs=1000000, 'fill=(114, 114, 114)']
  beam_prep.transforms.Mosaic.__call__: [self, sample, rng]
  beam_prep.transforms.Mosaic.partner_count: null
  beam_prep.transforms.Objection: [reason, detail, characters='']
  beam_prep.transforms.Objects: [boxes, classes, scores, crowd, difficult, truncated, poses, areas,
    segments, keypoints=None, corners=None]
  beam_prep.transforms.Objects.of: [boxes=(), classes=0, '*', scores=1.0, crowd=False, difficult=False,
    truncated=False, poses='', areas=nan, segments=None, keypoints=None, corners=None]
  beam_prep.transforms.RandomAffine: [size=None, 'scale=(0.5, 1.5)', degrees=0, shear=0, translate=0.1,
    'fill=(114, 114, 114)', min_visible=0.1, min_side=2]
  beam_prep.transforms.RandomAffine.__call__: [self, sample, rng]
  beam_prep.transforms.RandomHsv: [hue=0.1, saturation=1.5, value=1.5, method='exact']
  beam_prep.transforms.RandomQuarterTurn: []
  beam_prep.transforms.RandomQuarterTurn.__call__: [self, sample, rng]
  beam_prep.transforms.RandomResizedCrop: [size=224, 'scale=(0.08, 1.0)', 'aspect=(0.75, 1.3333333333333333)']
  beam_prep.transforms.RandomResizedCrop.__call__: [self, sample, rng]
  beam_prep.transforms.RandomRotation: [degrees=15, p=1, expand=False, 'fill=(114, 114, 114)']
  beam_prep.transforms.RandomRotation.__call__: [self, sample, rng]
  beam_prep.transforms.RandomVerticalFlip: [p=0.5]
  beam_prep.transforms.RandomVerticalFlip.__call__: [self, sample, rng]
  beam_prep.transforms.ResizeShortSide: [size, 'scale=(1, 1)', max_ratio=1.66625, filter='fast']
  beam_prep.transforms.ResizeShortSide.__call__: [self, sample, rng]
  beam_prep.transforms.ResizedCentreCrop: [size=224, share=0.875, filter='fast']
  beam_prep.transforms.ResizedCentreCrop.__call__: [self, sample, rng]
  beam_prep.transforms.Sample: [key, image, mask=None, objects=..., text='', label=-1, image_id=0,
    file_name='', mask_path='', corner_boxes=False, original=None, partner=None, notes=(), flip_order=(),
    partners=()]
  beam_prep.transforms.Sample.is_untouched: null
  beam_prep.transforms.Sample.to_original: null
  beam_prep.transforms.Scene: [key, image, objects=..., mask=None, text=None, label=-1, stated_size=None]
  beam_prep.transforms.Scene.frame: null
  beam_prep.transforms.Scene.replace: [self, '**changes']
  beam_prep.transforms.Scene.size: null
  beam_prep.Loader.samples.keys: null
  the options of Job and run: ['*', split=None, source=None, images=None, classes=None, index=None,
    limit=None, format='tfrecord', compression='none', dali_index=False, store_images='default',
    jpeg_quality=95, batch_size=1, remainder='keep', shards=None, shuffle=False, seed=0, epochs=1,
    replicas=1, label_total=None, max_rejected=0, overwrite=False, mask_values=None, image_bits=None,
    max_pixels=None, class_map=None, keep_classes=None, keep_empty=1.0, min_box=0.0, drop_duplicates=False,
    all_splits=False, resplit=None, group_by=None, tile=None, tile_overlap=None, tile_min_visible=0.1,
    tile_keep_empty=1.0]
yaml:
  albumentations: [transforms]
  centre_crop: [short_side, size, filter='bilinear']
  drop_crowds: []
  fit_text: ['size=(32, 100)', filter='pillow-bicubic']
  mixup: [alpha=1.5, epochs=250]
  mosaic: [size, epochs=1000000, 'fill=(114, 114, 114)']
  paddle_boxes: []
  random_affine: [size=None, 'scale=(0.5, 1.5)', degrees=0, shear=0, translate=0.1, 'fill=(114,
      114, 114)', min_visible=0.1, min_side=2]
  random_batch_size: [sizes, every=1, filter='opencv-nearest']
  random_blur: [p=0.3, max_radius=1.0]
  random_distort: [order='shuffled', 'brightness=(0.5, 1.5)', 'contrast=(0.5, 1.5)', 'saturation=(0.5,
      1.5)', hue=18, p=0.5]
  random_enhance: [p=0.3, 'factor=(0.75, 1.25)']
  random_expand: [p=0.5, max_ratio=4.0, 'fill=(127, 127, 127)']
  random_filter_resize: [size, 'filters=(''opencv-nearest'', ''opencv-linear'', ''opencv-area'',
      ''opencv-cubic'', ''opencv-lanczos'')']
  random_flip: [p=0.5, pixel_indices=False]
  random_grey: [p=0.25]
  random_hsv: [hue=0.1, saturation=1.5, value=1.5, method='exact']
  random_iou_crop: ['min_ious=(0.1, 0.3, 0.5, 0.7, 0.9, 0.0)', 'scale=(0.3, 1.0)', 'aspect=(0.5,
      2.0)', trials=50, avoid_empty=False]
  random_place: [size, jitter=0.3, 'scale=(0.25, 2.0)', 'size_offsets=(0,)', every=25, filter='bicubic',
    'fill=(128, 128, 128)']
  random_quarter_turn: []
  random_resized_crop: [size=224, 'scale=(0.08, 1.0)', 'aspect=(0.75, 1.3333333333333333)']
  random_rotation: [degrees=15, p=1, expand=False, 'fill=(114, 114, 114)']
  random_scale_crop: [short_side, size, 'scale=(0.75, 2.0)', filter='bilinear']
  random_vertical_flip: [p=0.5]
  resize: [size, fit='stretch', filter='bicubic', 'fill=(128, 128, 128)', whole_pixels=False]
  resize_short_side: [size, 'scale=(1, 1)', max_ratio=1.66625, filter='fast']
  resized_centre_crop: [size=224, share=0.875, filter='fast']
  shuffle_boxes: []
  classification: []
  ctc_labels: [alphabet, sequence_length=26, max_length=13, lowercase=True, normalise=None]
  detection: [box_format='xyxy', masks=False, keypoints=False, oriented=False, background=False]
  image_only: [label_path=False]
  pack: [size=None, labels=None]
  paddle_rcnn: [mode, masks=False, background=True]
  paddle_ssd: [mode, background=True]
  paddle_yolo: [mode, max_boxes=50]
  segmentation: [dtype='int64']
  tf_classification: []
  tf_detection: [masks=False, keypoints=False]
  tf_segmentation: []
  yolo_grids: [anchors, max_boxes=50, input_shape=None]
commands:
  run: [-h, --help, --output, --bin_file_path, --overwrite, --dry-run, --json, --workers, RECIPE,
    --input, --src_path, --split, --source, --images, --classes, --mask-values, --image-bits,
    --max-pixels, --index, --limit, --max-rejected, --class-map, --keep-classes, --keep-empty,
    --min-box, --drop-duplicates, --all-splits, --resplit, --group-by, --tile, --tile-overlap,
    --tile-min-visible, --tile-keep-empty, --set, --aipp_mode, --seed, --epochs, --shuffle, --no-shuffle,
    --batch-size, --batch_size, --remainder, --remainder=keep, --remainder=drop, --remainder=pad,
    --replicas, --label-total, --format, --format=tfrecord, --format=bin, --format=webdataset,
    --format=parquet, --format=coco, --format=yolo, --shards, --compression, --compression=none,
    --compression=gzip, --dali-index, --store-images, --store-images=uint8, --store-images=jpeg,
    --store-images=png, --jpeg-quality]
  check: [-h, --help, --output, --overwrite, --json, --strict, --all, --workers, RECIPE, --input,
    --src_path, --split, --source, --images, --classes, --mask-values, --image-bits, --max-pixels,
    --index, --limit, --max-rejected, --class-map, --keep-classes, --keep-empty, --min-box, --drop-duplicates,
    --all-splits, --resplit, --group-by, --tile, --tile-overlap, --tile-min-visible, --tile-keep-empty,
    --set, --aipp_mode, --seed, --epochs, --shuffle, --no-shuffle, --batch-size, --batch_size,
    --remainder, --remainder=keep, --remainder=drop, --remainder=pad, --replicas, --label-total,
    --format, --format=tfrecord, --format=bin, --format=webdataset, --format=parquet, --format=coco,
    --format=yolo, --shards, --compression, --compression=none, --compression=gzip, --dali-index,
    --store-images, --store-images=uint8, --store-images=jpeg, --store-images=png, --jpeg-quality]
  preview: [-h, --help, --output, --overwrite, --count, --key, --class, --finding, RECIPE, --input,
    --src_path, --split, --source, --images, --classes, --mask-values, --image-bits, --max-pixels,
    --index, --limit, --max-rejected, --class-map, --keep-classes, --keep-empty, --min-box, --drop-duplicates,
    --all-splits, --resplit, --group-by, --tile, --tile-overlap, --tile-min-visible, --tile-keep-empty,
    --set, --aipp_mode, --seed, --epochs, --shuffle, --no-shuffle, --batch-size, --batch_size,
    --remainder, --remainder=keep, --remainder=drop, --remainder=pad, --replicas, --label-total,
    --format, --format=tfrecord, --format=bin, --format=webdataset, --format=parquet, --format=coco,
    --format=yolo, --shards, --compression, --compression=none, --compression=gzip, --dali-index,
    --store-images, --store-images=uint8, --store-images=jpeg, --store-images=png, --jpeg-quality]
  report: [-h, --help, DIR, --output, --overwrite]
recipes:
  pack: [size, labels]
  classify-train: [size, dtype]
  classify-val: [size, dtype]
  segment-train: [size, dtype]
  segment-val: [size, dtype]
  detect-train: [size, dtype, box_format, masks, keypoints, oriented, background]
  detect-val: [size, dtype, box_format, masks, keypoints, oriented, background]
  mosaic-train: [size, dtype, box_format, masks, keypoints, oriented, background]
  tf-detection: [size, fit, masks, keypoints]
sources:
  pack: [boxes, corners, keypoints, label, mask, segments, text]
  cityscapes: [mask]
  paired-lists: [mask]
  voc-masks: [mask]
  coco: [boxes, keypoints, segments]
  voc: [boxes]
  keras-yolo: [boxes]
  ultralytics: [boxes, corners, keypoints, segments]
  darknet: [boxes, corners, keypoints, segments]
  lmdb: [text]
  labelme: [boxes, corners, keypoints, label, segments]
  cvat: [boxes, corners, keypoints, label, segments]
  box-table: [boxes]
  dota: [boxes, corners]
  imagefolder: [boxes, corners, keypoints, label, segments, text]
  webdataset: [boxes, corners, keypoints, label, mask, segments, text]
  parquet: [boxes, corners, keypoints, label, mask, segments, text]
  tfrecord: [boxes, keypoints, label, mask, segments, text]
  mask-folders: [mask]
  label-list: [text]
  label-table: [label, text]
  class-folders: [label]
  images: []
