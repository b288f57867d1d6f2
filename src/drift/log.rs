//! The bounded record of an app's drift, which outlives the healing.

use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::state::{DriftClass, DriftRecord, DriftState, FieldChange};

/// With values cut short, these keep the record far below the API server's size limit.
const MOST_OPEN: usize = 100;
const MOST_ENDED: usize = 50;

/// Drift that exists now.
#[derive(Debug, Clone)]
pub struct Sighting {
    pub change: FieldChange,
    pub class: DriftClass,
    pub time: Option<Time>,
}

pub fn is_open(log: &[DriftRecord], change: &FieldChange) -> bool {
    let same = |other: &FieldChange| other.object == change.object && other.field == change.field;
    log.iter().any(|record| record.state == DriftState::Open && same(&record.change))
}

/// Brings `log` up to date, and returns the sightings that are new to it.
///
/// An open record that is no longer sighted takes the state that `ending` gives for its object.
pub fn update<'a>(
    log: &mut Vec<DriftRecord>,
    sightings: &'a [Sighting],
    ending: impl Fn(&ResourceKey) -> DriftState,
    now: Time,
) -> Vec<&'a Sighting> {
    for record in log.iter_mut().filter(|record| record.state == DriftState::Open) {
        if !sightings.iter().any(|sighting| sighting.change == record.change) {
            record.state = ending(&record.change.object);
            record.ended_at = (record.state != DriftState::Open).then_some(now);
        }
    }
    let open = log.iter().filter(|record| record.state == DriftState::Open).count();
    let mut fresh: Vec<_> = sightings.iter().filter(|sighting| !is_open(log, &sighting.change)).collect();
    // Where room is short, additions give way to drift that makes the app OutOfSync.
    fresh.sort_by_key(|sighting| sighting.class);
    fresh.truncate(MOST_OPEN.saturating_sub(open));
    for sighting in &fresh {
        // A writer that keeps making one change has one record, so that it cannot push the others out.
        let earlier = log.iter().position(|record| record.change == sighting.change).map(|at| log.remove(at));
        log.push(DriftRecord {
            change: sighting.change.clone(),
            class: sighting.class,
            time: sighting.time.unwrap_or(now),
            count: earlier.map_or(1, |record| record.count.saturating_add(1)),
            state: DriftState::Open,
            ended_at: None,
        });
    }
    let mut surplus = log.iter().filter(|record| record.state != DriftState::Open).count().saturating_sub(MOST_ENDED);
    log.retain(|record| {
        let goes = surplus > 0 && record.state != DriftState::Open;
        surplus -= usize::from(goes);
        !goes
    });
    fresh
}

/// For drift that was put right as soon as it was seen.
pub fn note_healed(log: &mut Vec<DriftRecord>, Sighting { change, class, time }: Sighting, now: Time) {
    let count = log.extract_if(.., |record| record.change == change).last().map_or(1, |it| it.count.saturating_add(1));
    log.push(DriftRecord {
        change,
        class,
        time: time.unwrap_or(now),
        count,
        state: DriftState::Healed,
        ended_at: Some(now),
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sighting(field: &str, live: &str) -> Sighting {
        let change = FieldChange { field: field.into(), live: Some(live.into()), ..Default::default() };
        Sighting { change, class: DriftClass::Changed, time: None }
    }

    fn step(log: &mut Vec<DriftRecord>, sightings: &[Sighting], ending: DriftState) -> usize {
        update(log, sightings, |_| ending, Time::default()).len()
    }

    #[test]
    fn healed_drift_stays_and_a_repeat_is_counted() {
        let mut log = Vec::new();
        assert_eq!(step(&mut log, &[sighting("a", "1")], DriftState::Resolved), 1);
        assert_eq!(step(&mut log, &[sighting("a", "1")], DriftState::Resolved), 0);
        step(&mut log, &[], DriftState::Healed);
        assert_eq!((log.len(), log[0].state), (1, DriftState::Healed));
        step(&mut log, &[sighting("a", "1")], DriftState::Resolved);
        assert_eq!((log.len(), log[0].state, log[0].count), (1, DriftState::Open, 2));
    }

    #[test]
    fn the_record_is_bounded_and_keeps_what_is_open() {
        let mut log = Vec::new();
        for n in 0..500 {
            step(&mut log, &[sighting("lasting", "x"), sighting("flapping", &n.to_string())], DriftState::Healed);
        }
        assert_eq!(log.len(), MOST_ENDED + 2);
        assert_eq!((log[0].change.field.as_str(), log[0].state), ("lasting", DriftState::Open));
        let many: Vec<_> = (0..500).map(|n| sighting(&n.to_string(), "x")).collect();
        step(&mut log, &many, DriftState::Healed);
        assert_eq!(log.len(), MOST_ENDED + MOST_OPEN);
    }
}
