# Written by surface.py. A release may add to this, and never take away.
python:
  beam_prep.Annotation: [box, label, area=None, crowd=False, segmentation=..., difficult=False,
    truncated=False, pose='']
  beam_prep.Augment: [job]
  beam_prep.Augment.expand: [self, batches]
  beam_prep.Batch: [number, references, samples=..., fields=...]
  beam_prep.Batch.epoch: null
  beam_prep.Batch.replace: [self, '**changes']
  beam_prep.Batch.shard: null
  beam_prep.BeamPrepError: null
  beam_prep.DataError: null
  beam_prep.Decode: [job]
  beam_prep.Decode.expand: [self, batches]
  beam_prep.Encode: [job]
  beam_prep.Encode.expand: [self, batches]
  beam_prep.File: [path, size=-1, modified=0]
  beam_prep.File.exists: null
  beam_prep.Job: [recipe, '*', input, output=None, set=None, '**options']
  beam_prep.Listing: [references=(), classes=(), split=None, boxes='corners', complete=...]
  beam_prep.PlanBatches: [job, '*', resume=False]
  beam_prep.PlanBatches.expand: [self, references]
  beam_prep.ReadListing: [job]
  beam_prep.ReadListing.expand: [self, begin]
  beam_prep.Reference: [key, image, index=0, record=0, text='', skip=None, label=-1, mask=None,
    cityscapes_ids=False, objects=(), annotation=None, image_id=None, stated_size=None, dataset=None]
  beam_prep.RunError: null
  beam_prep.Screen: [job]
  beam_prep.Screen.expand: [self, references]
  beam_prep.SourceRequest: [input, split=None, images=None, classes=None, needs=...]
  beam_prep.SourceRequest.file: [self, path]
  beam_prep.SourceRequest.root: null
  beam_prep.UsageError: null
  beam_prep.WriteManifest: [job]
  beam_prep.WriteManifest.expand: [self, receipts]
  beam_prep.WriteShards: [job, '*', regroup=False]
  beam_prep.WriteShards.expand: [self, batches]
  beam_prep.read: [output, rank=0, world_size=1, '*', worker=0, num_workers=1, epoch=None, shuffle=False,
    seed=0, start_step=0]
  beam_prep.run: [recipe, '*', input, output, workers=None, runner=None, beam_args=(), progress=False,
    '**options']
  beam_prep.verify: [output]
  beam_prep.transforms.Albumentations: [transforms]
  beam_prep.transforms.Albumentations.__call__: [self, sample, rng]
  beam_prep.transforms.CentreCrop: [short_side, size, filter='bilinear']
  beam_prep.transforms.CentreCrop.__call__: [self, sample, rng]
  beam_prep.transforms.DropCrowds: []
  beam_prep.transforms.DropCrowds.__call__: [self, sample, rng]
  beam_prep.transforms.FitText: ['size=(32, 100)', filter='pillow-bicubic']
  beam_prep.transforms.FitText.__call__: [self, sample, rng]
  beam_prep.transforms.Mixup: [alpha=1.5, epochs=250]
  beam_prep.transforms.Mixup.__call__: [self, sample, rng]
  beam_prep.transforms.Objects: [boxes, classes, scores, crowd, difficult, truncated, poses, areas,
    segments]
  beam_prep.transforms.Objects.of: [boxes=(), classes=0, '*', scores=1.0, crowd=False, difficult=False,
    truncated=False, poses='', areas=nan, segments=None]
  beam_prep.transforms.Objects.replace: [self, '**changes']
  beam_prep.transforms.Operation: ['*args', '**kwargs']
  beam_prep.transforms.Operation.__call__: [self, sample, rng]
  beam_prep.transforms.PaddleBoxes: []
  beam_prep.transforms.PaddleBoxes.__call__: [self, sample, rng]
  beam_prep.transforms.RandomBatchSize: [sizes, every=1, filter='opencv-nearest']
  beam_prep.transforms.RandomBatchSize.for_step: [self, draws]
  beam_prep.transforms.RandomBlur: [p=0.3, max_radius=1.0]
  beam_prep.transforms.RandomBlur.__call__: [self, sample, rng]
  beam_prep.transforms.RandomDistort: [order='shuffled', 'brightness=(0.5, 1.5)', 'contrast=(0.5,
      1.5)', 'saturation=(0.5, 1.5)', hue=18, p=0.5]
  beam_prep.transforms.RandomDistort.__call__: [self, sample, rng]
  beam_prep.transforms.RandomEnhance: [p=0.3, 'factor=(0.75, 1.25)']
  beam_prep.transforms.RandomEnhance.__call__: [self, sample, rng]
  beam_prep.transforms.RandomExpand: [p=0.5, max_ratio=4.0, 'fill=(127, 127, 127)']
  beam_prep.transforms.RandomExpand.__call__: [self, sample, rng]
  beam_prep.transforms.RandomFilterResize: [size, 'filters=(''opencv-nearest'', ''opencv-linear'',
      ''opencv-area'', ''opencv-cubic'', ''opencv-lanczos'')']
  beam_prep.transforms.RandomFilterResize.__call__: [self, sample, rng]
  beam_prep.transforms.RandomFlip: [p=0.5, pixel_indices=False]
  beam_prep.transforms.RandomFlip.__call__: [self, sample, rng]
  beam_prep.transforms.RandomGrey: [p=0.25]
  beam_prep.transforms.RandomGrey.__call__: [self, sample, rng]
  beam_prep.transforms.RandomHsv: [hue=0.1, saturation=1.5, value=1.5]
  beam_prep.transforms.RandomHsv.__call__: [self, sample, rng]
  beam_prep.transforms.RandomIouCrop: ['min_ious=(0.1, 0.3, 0.5, 0.7, 0.9, 0.0)', 'scale=(0.3,
      1.0)', 'aspect=(0.5, 2.0)', trials=50, avoid_empty=False]
  beam_prep.transforms.RandomIouCrop.__call__: [self, sample, rng]
  beam_prep.transforms.RandomPlace: [size, jitter=0.3, 'scale=(0.25, 2.0)', 'size_offsets=(0,)',
    every=25, filter='bicubic', 'fill=(128, 128, 128)']
  beam_prep.transforms.RandomPlace.__call__: [self, sample, rng]
  beam_prep.transforms.RandomPlace.for_step: [self, draws]
  beam_prep.transforms.RandomScaleCrop: [short_side, size, 'scale=(0.75, 2.0)', filter='bilinear']
  beam_prep.transforms.RandomScaleCrop.__call__: [self, sample, rng]
  beam_prep.transforms.Resize: [size, fit='stretch', filter='bicubic', 'fill=(128, 128, 128)',
    whole_pixels=False]
  beam_prep.transforms.Resize.__call__: [self, sample, rng]
  beam_prep.transforms.Sample: [key, image, mask=None, objects=..., text='', label=-1, image_id=0,
    file_name='', mask_path='', corner_boxes=False, original=None, partner=None, notes=()]
  beam_prep.transforms.Sample.note: [self, reason, detail]
  beam_prep.transforms.Sample.original_size: null
  beam_prep.transforms.Sample.replace: [self, '**changes']
  beam_prep.transforms.Sample.size: null
  beam_prep.transforms.ShuffleBoxes: []
  beam_prep.transforms.ShuffleBoxes.__call__: [self, sample, rng]
  beam_prep.transforms.apply: [operations, sample, rng]
  beam_prep.transforms.arrange_rcnn_eval: [sample, im_info, '*', first_class=1]
  beam_prep.transforms.arrange_rcnn_test: [sample, im_info]
  beam_prep.transforms.arrange_rcnn_train: [sample, im_info, '*', masks=False, first_class=1]
  beam_prep.transforms.arrange_ssd_eval: [sample, '*', first_class=1]
  beam_prep.transforms.arrange_ssd_test: [sample]
  beam_prep.transforms.arrange_ssd_train: [sample, '*', first_class=1]
  beam_prep.transforms.arrange_yolo_eval: [sample, '*', max_boxes=50]
  beam_prep.transforms.arrange_yolo_test: [sample]
  beam_prep.transforms.arrange_yolo_train: [sample, '*', max_boxes=50]
  the options of Job and run: ['*', split=None, source=None, images=None, classes=None, index=None,
    limit=None, format='tfrecord', compression='none', dali_index=False, store_images='default',
    jpeg_quality=95, batch_size=1, remainder='keep', shards=None, shuffle=False, seed=0, epochs=1,
    replicas=1, label_total=None, max_rejected=0, overwrite=False]
commands:
  run: [-h, --help, --output, --bin_file_path, --overwrite, --workers, RECIPE, --input, --src_path,
    --split, --source, --images, --classes, --index, --limit, --max-rejected, --set, --aipp_mode,
    --seed, --epochs, --shuffle, --no-shuffle, --batch-size, --batch_size, --remainder, --remainder=keep,
    --remainder=drop, --remainder=pad, --replicas, --label-total, --format, --format=tfrecord,
    --format=bin, --shards, --compression, --compression=none, --compression=gzip, --dali-index,
    --store-images, --store-images=uint8, --store-images=jpeg, --store-images=png, --jpeg-quality]
  check: [-h, --help, --all, --workers, RECIPE, --input, --src_path, --split, --source, --images,
    --classes, --index, --limit, --max-rejected, --set, --aipp_mode, --seed, --epochs, --shuffle,
    --no-shuffle, --batch-size, --batch_size, --remainder, --remainder=keep, --remainder=drop,
    --remainder=pad, --replicas, --label-total, --format, --format=tfrecord, --format=bin, --shards,
    --compression, --compression=none, --compression=gzip, --dali-index, --store-images, --store-images=uint8,
    --store-images=jpeg, --store-images=png, --jpeg-quality]
  preview: [-h, --help, --output, --count, RECIPE, --input, --src_path, --split, --source, --images,
    --classes, --index, --limit, --max-rejected, --set, --aipp_mode, --seed, --epochs, --shuffle,
    --no-shuffle, --batch-size, --batch_size, --remainder, --remainder=keep, --remainder=drop,
    --remainder=pad, --replicas, --label-total, --format, --format=tfrecord, --format=bin, --shards,
    --compression, --compression=none, --compression=gzip, --dali-index, --store-images, --store-images=uint8,
    --store-images=jpeg, --store-images=png, --jpeg-quality]
  verify: [-h, --help, DIR]
  report: [-h, --help, DIR, --output]
  recipes: [-h, --help, NAME]
  demo: [-h, --help, DIR]
recipes:
  ocrnet: [aipp]
  danet-train: [base_size, crop_size, scale]
  danet-val: [base_size, crop_size]
  danet-test: []
  yolov3-train: [input_shape, anchors, max_boxes, size_offsets]
  yolov3-val: [input_shape, anchors, max_boxes]
  rcnn-train: [size, max_size, pad_to, masks]
  rcnn-eval: [size, max_size, pad_to]
  rcnn-test: [size, max_size, pad_to]
  ssd-train: [size]
  ssd-eval: [size]
  ssd-test: [size]
  paddle-yolo-train: [size, sizes, mixup_epochs, max_boxes]
  paddle-yolo-eval: [size, max_boxes]
  paddle-yolo-test: [size]
  ctc-train: [input_shape, alphabet, sequence_length, max_length, lowercase, normalise]
  ctc-test: [input_shape, alphabet, sequence_length, max_length, lowercase, normalise]
  tf-detection: [size, fit, masks]
  tf-segmentation: [size, fit]
  tf-classification: [size, fit]
