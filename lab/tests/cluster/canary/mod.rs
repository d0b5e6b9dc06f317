mod bad_input;
mod founding_failures;
mod release;
mod webhooks;
mod workloads;
