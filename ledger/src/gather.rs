//! Letting callers that wait at the same time share a commit.
//!
//! Each lane does one set at a time. A caller who finds it idle is served at once, and those who come
//! meanwhile make up the next set. So sets grow with the load, and nobody waits for a timer.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
    sync::{Arc, Mutex},
};

use tokio::sync::oneshot;

const SET_MAX: usize = 1000;

type Queue<Job, Answer> = VecDeque<(Job, oneshot::Sender<Answer>)>;

/// A lane exists for as long as it has a set under way.
pub(crate) struct Lanes<Key, Job, Answer>(Arc<Mutex<HashMap<Key, Queue<Job, Answer>>>>);

impl<Key, Job, Answer> Default for Lanes<Key, Job, Answer> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<Key, Job, Answer> Lanes<Key, Job, Answer>
where
    Key: Clone + Eq + Hash + Send + 'static,
    Job: Send + 'static,
    Answer: Send + 'static,
{
    /// `serve` answers a set's jobs in their order. It runs on, whether or not the caller waits.
    pub async fn join<F>(&self, key: Key, job: Job, serve: impl Fn(Vec<Job>) -> F + Send + 'static) -> Answer
    where
        F: Future<Output = Vec<Answer>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let is_idle = {
            let mut lanes = self.0.lock().expect("no holder panics");
            let is_idle = !lanes.contains_key(&key);
            lanes.entry(key.clone()).or_default().push_back((job, reply));
            is_idle
        };
        if is_idle {
            tokio::spawn(Serving { lanes: self.0.clone(), key, is_done: false }.run(serve));
        }
        answer.await.expect("a lane answers each of its callers")
    }
}

struct Serving<Key: Eq + Hash, Job, Answer> {
    lanes: Arc<Mutex<HashMap<Key, Queue<Job, Answer>>>>,
    key: Key,
    is_done: bool,
}

impl<Key: Eq + Hash, Job, Answer> Serving<Key, Job, Answer> {
    async fn run<F: Future<Output = Vec<Answer>>>(mut self, serve: impl Fn(Vec<Job>) -> F) {
        while let Some((jobs, replies)) = self.next_set() {
            for (reply, answer) in replies.into_iter().zip(serve(jobs).await) {
                reply.send(answer).ok();
            }
        }
    }

    fn next_set(&mut self) -> Option<(Vec<Job>, Vec<oneshot::Sender<Answer>>)> {
        let mut lanes = self.lanes.lock().expect("no holder panics");
        let queue = lanes.get_mut(&self.key).filter(|queue| !queue.is_empty());
        let set = queue.map(|queue| queue.drain(..queue.len().min(SET_MAX)).unzip());
        if set.is_none() {
            lanes.remove(&self.key);
            self.is_done = true;
        }
        set
    }
}

/// After a panic the lane must go, or later callers would queue on it for ever.
impl<Key: Eq + Hash, Job, Answer> Drop for Serving<Key, Job, Answer> {
    fn drop(&mut self) {
        if !self.is_done
            && let Ok(mut lanes) = self.lanes.lock()
        {
            lanes.remove(&self.key);
        }
    }
}
