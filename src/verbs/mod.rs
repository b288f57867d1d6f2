//! What a person can see of an app and ask for it. The commands and the API share this.
