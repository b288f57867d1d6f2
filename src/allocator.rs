//! The memory allocator. Unlike glibc's, it gives back what a burst of work took.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// One arena and small caches for each thread, so that memory does not grow with the cores or the repositories.
#[expect(unsafe_code, reason = "jemalloc finds its options by this name, as a pointer to a C string")]
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &u8 = &c"narenas:1,tcache_max:1024,background_thread:true,dirty_decay_ms:2000".to_bytes()[0];
