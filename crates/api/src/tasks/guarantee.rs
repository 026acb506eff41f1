//! The delivery guarantee of a task.

use crate::choice::choice;

choice! {
    Guarantee {
        #[default]
        ExactlyOnce,
        AtLeastOnce,
    }
}
