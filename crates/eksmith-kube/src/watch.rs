//! A copy of some collections that a watch keeps current.
//!
//! It lists, watches from that version, and lists again when the version is too old. Kubernetes, KEP-956,
//! "Watch Bookmark".

use std::collections::BTreeMap;
use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures::AsyncBufReadExt;
use futures::StreamExt;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::client::{Listing, Request, concurrently, parse};
use crate::resource::{Object, with_query};
use crate::{Error, Kube};

/// The spec or the status of a watched object.
pub(crate) trait SpecOrStatus: DeserializeOwned + Default + Send + Sync + 'static {}
impl<T: DeserializeOwned + Default + Send + Sync + 'static> SpecOrStatus for T {}

pub(crate) struct Watch<T> {
    /// For each path, its objects by namespace and name.
    collections: Vec<BTreeMap<String, T>>,
    changes: mpsc::UnboundedReceiver<(usize, Change<T>)>,
    /// Taken at the first wait, so that a caller who is content with the listing opens no stream.
    unstarted: Vec<Follower<T>>,
    followers: JoinSet<()>,
}

enum Change<T> {
    Put(T),
    Remove(T),
    Replace(Vec<T>),
    Fail(Error),
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
enum WatchEvent<T> {
    Added(T),
    Modified(T),
    Deleted(T),
    Bookmark(Object),
    Error(IgnoredAny),
}

impl<Spec: SpecOrStatus, Status: SpecOrStatus> Watch<Object<Spec, Status>> {
    /// Lists each path as it is now, never from a stale cache.
    pub async fn open(kube: &Kube, paths: impl IntoIterator<Item = String>) -> Result<Self, Error> {
        let paths = Vec::from_iter(paths);
        let listings = concurrently(paths.iter().map(|path| kube.list(Request::get(path)))).await?;
        let (sender, changes) = mpsc::unbounded_channel();
        let mut watch = Self { collections: vec![], changes, unstarted: vec![], followers: JoinSet::new() };
        for (index, (path, Listing { items, version })) in paths.into_iter().zip(listings).enumerate() {
            watch.collections.push(by_name(items));
            watch.unstarted.push(Follower {
                kube: kube.clone(),
                index,
                path,
                version,
                sender: sender.clone(),
            });
        }
        Ok(watch)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object<Spec, Status>> {
        self.collections.iter().flat_map(BTreeMap::values)
    }

    pub fn get(&self, qualified_name: &str) -> Option<&Object<Spec, Status>> {
        self.collections.iter().find_map(|collection| collection.get(qualified_name))
    }

    /// Waits for a change, and takes in all that have arrived. Cancelling it loses none.
    pub async fn changed(&mut self) -> Result<(), Error> {
        for follower in self.unstarted.drain(..) {
            self.followers.spawn(follower.run());
        }
        let mut changes = Vec::new();
        if self.changes.recv_many(&mut changes, usize::MAX).await == 0 {
            return pending().await;
        }
        for (index, change) in changes {
            let collection = &mut self.collections[index];
            match change {
                Change::Put(object) => drop(collection.insert(object.metadata.qualified_name(), object)),
                Change::Remove(object) => drop(collection.remove(&object.metadata.qualified_name())),
                Change::Replace(objects) => *collection = by_name(objects),
                Change::Fail(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Waits until `done` holds or the time is up, and says whether it holds.
    pub async fn until(&mut self, timeout: Duration, done: impl Fn(&Self) -> bool) -> Result<bool, Error> {
        let mut time_is_up = pin!(tokio::time::sleep(timeout));
        while !done(self) {
            tokio::select! {
                change = self.changed() => change?,
                () = &mut time_is_up => return Ok(false),
            }
        }
        Ok(true)
    }
}

fn by_name<Spec: SpecOrStatus, Status: SpecOrStatus>(
    objects: Vec<Object<Spec, Status>>,
) -> BTreeMap<String, Object<Spec, Status>> {
    objects.into_iter().map(|object| (object.metadata.qualified_name(), object)).collect()
}

struct Follower<T> {
    kube: Kube,
    index: usize,
    path: String,
    version: String,
    sender: mpsc::UnboundedSender<(usize, Change<T>)>,
}

impl<Spec: SpecOrStatus, Status: SpecOrStatus> Follower<Object<Spec, Status>> {
    async fn run(mut self) {
        loop {
            // Keeps a server that ends every stream at once from being hammered.
            let earliest_return = Instant::now() + Duration::from_secs(1);
            if let Err(error) = self.follow_one_stream().await {
                return self.send(Change::Fail(error));
            }
            sleep_until(earliest_return).await;
        }
    }

    /// Streams are short, so that a dead connection shows soon and each one starts with a good token.
    async fn follow_one_stream(&mut self) -> Result<(), Error> {
        let path = with_query(&self.path, "resourceVersion", &self.version);
        let request = Request::get(format!("{path}&watch=true&allowWatchBookmarks=true&timeoutSeconds=60"));
        let stream = match self.kube.stream(request).await {
            Err(error) if error.has_status(410) => return self.list_again().await,
            stream => stream?,
        };
        let mut lines = pin!(stream.lines());
        while let Some(Ok(line)) = lines.next().await {
            let change = match parse::<WatchEvent<Object<Spec, Status>>>(&line) {
                Ok(WatchEvent::Added(object) | WatchEvent::Modified(object)) => Change::Put(object),
                Ok(WatchEvent::Deleted(object)) => Change::Remove(object),
                Ok(WatchEvent::Bookmark(bookmark)) => {
                    self.version = bookmark.metadata.resource_version;
                    continue;
                }
                // The server no longer has our version, or the line was cut short.
                Ok(WatchEvent::Error(_)) | Err(_) => return self.list_again().await,
            };
            if let Change::Put(object) | Change::Remove(object) = &change {
                self.version.clone_from(&object.metadata.resource_version);
            }
            self.send(change);
        }
        Ok(())
    }

    async fn list_again(&mut self) -> Result<(), Error> {
        let listing = self.kube.list(Request::get(&self.path)).await?;
        self.version = listing.version;
        self.send(Change::Replace(listing.items));
        Ok(())
    }

    fn send(&self, change: Change<Object<Spec, Status>>) {
        // It fails only once the watch is dropped, which ends this task too.
        let _ = self.sender.send((self.index, change));
    }
}
