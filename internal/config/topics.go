package config

import "strings"

// Topic is a heading in --help and in the manual, with the keys of the settings below it.
type Topic struct {
	Title string
	Keys  []string
}

// Topics has each setting once, in the order in which they are shown.
var Topics = []Topic{
	topic("The model", "model python trust trees onnx_library"),
	topic("Columns and nulls", "features keep nulls fill absent missing unknown pad lookup"),
	topic("Result columns", "add threshold classes top logits reasons reasons_for outputs text_outputs rename"),
	topic("Expressions and windows", "derive where select window late"),
	topic("Queries and drift", "query baseline baseline_query max_drift"),
	topic("CSV and other text files", "encoding decimal escapes column_names"),
	topic("Streams", "name input output sink output_format dead_letter ack_wait drain_timeout replicas"),
	topic("Routes and requests", "route serve deadline"),
	topic("Text models", "pooling normalize max_length truncate prompt_name chunk"),
	topic("Images and files", "files image_fit image_scale"),
	topic("Language models", "prompt system schema api_key"),
	topic("Models on a server",
		"header param rate model_ca model_cert model_key content_type row_axis model_config request_key response_key"),
	topic("Shadow and canary", "shadow shadow_wait canary canary_share canary_wait trial_header"),
	topic("Batches, time and memory",
		"max_batch_size max_batch_bytes max_delay concurrency timeout give_up_after memory"),
	topic("NATS", "nats nats_creds nats_nkey nats_ca nats_cert nats_key nats_domain"),
	topic("The embedded broker", "broker_listen broker_store broker_sync broker_auth"),
	topic("Logs and metrics", "log_level log_format listen pprof"),
}

func topic(title, keys string) Topic { return Topic{title, strings.Fields(keys)} }
