mod bad_input;
mod edits;
mod founding_failures;
mod providers;
mod release;
mod webhooks;
mod workloads;
