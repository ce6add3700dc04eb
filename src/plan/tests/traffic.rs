//! Arrivals, lengths, and the deployments that are sized for them. The scheduler's own tests are in `simulation`.

use super::*;
use crate::plan::forecast;
use crate::plan::traffic::{ArrivalPattern, LengthBounds, LengthSource, LengthSpread, Traffic};

const QUESTION: &str = "view=size&model=qwen3-235b-a22b&weights=fp8&device=h200_sxm&rate=20&input=3000&input_min=500\
    &input_max=16000&output=400&ttft=2000&tpot=50";
const SMALL: &str =
    "view=size&mode=aggregated&model=qwen3-8b&tp=1&pp=1&rate=30&input=3000&output=200&ttft=1000&tpot=30";

fn gpus(fields: &str) -> f64 {
    answer(&scenario(fields)).headline.split(' ').next().unwrap().parse().unwrap()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn lengths_keep_their_bounds_and_their_mean() {
    for wanted in [501.0, 3000.0, 8250.0, 15000.0] {
        let spread = LengthSpread::new(wanted, Some(LengthBounds { least: 500.0, most: 16000.0 }));
        let lengths: Vec<_> = (0..10_000).map(|index| spread.quantile((f64::from(index) + 0.5) / 1e4)).collect();
        assert_near(mean(&lengths), wanted, 0.001);
        assert!(lengths.is_sorted() && lengths[0] >= 500.0 && spread.quantile(1.0) == 16000.0);
    }
    // Far from its upper bound, it is exponential.
    let open = LengthSpread::new(1000.0, Some(LengthBounds { least: 0.0, most: 1e6 }));
    assert_near(open.quantile(0.99), 1000.0 * 100f64.ln(), 0.001);
}

#[test]
fn replicas_that_take_turns_get_the_gaps_of_erlang() {
    let fixed = LengthSpread::new(1.0, None);
    let lengths = LengthSource::Spread { input: fixed, output: fixed };
    for replicas in [1, 4, 100] {
        let requests =
            Traffic { requests_per_s: 8.0, arrivals: ArrivalPattern::Poisson, lengths }.requests(replicas, 5001);
        let gaps: Vec<_> = requests.windows(2).map(|pair| (pair[1].arrival - pair[0].arrival).0).collect();
        let mean_gap = mean(&gaps);
        let deviations: Vec<_> = gaps.iter().map(|gap| (gap - mean_gap).powi(2)).collect();
        assert_near(mean_gap, f64::from(replicas) / 8.0, 0.01);
        assert_near(mean(&deviations), f64::from(replicas) / 64.0, 0.06);
    }
    let bursts = Traffic { requests_per_s: 2.0, arrivals: ArrivalPattern::Bursts(6), lengths }.requests(2, 5);
    assert_eq!(bursts.iter().map(|request| request.arrival.0).collect::<Vec<_>>(), [0.0, 0.0, 0.0, 3.0, 3.0]);
}

#[test]
fn a_question_about_tails_gets_one_answer_with_its_range() {
    let question = scenario(QUESTION);
    let answer = answer(&question);
    let best = &rows(&question, "simulated_deployments")[0];
    let gpus = number(best, "gpus");
    assert!(answer.headline.starts_with(&format!("{gpus} × H200 SXM serve Qwen3 235B A22B at 20.0 requests/s")));
    assert!(number(best, "ttft_ms") <= 2000.0 && number(best, "tpot_ms") <= 50.0);
    // 60,000 prompt tokens a second, times 44 GFLOP, are more than one GPU's 1,979 TFLOPS.
    assert!(gpus >= 2.0);
    let Block::Tiles(tiles) = &answer.blocks[0] else { panic!("no tiles") };
    let (low, high) = tiles[0].note.strip_prefix("likely ").unwrap().split_once(" to ").unwrap();
    assert!((low.parse().unwrap()..=high.parse().unwrap()).contains(&gpus), "{}", tiles[0].note);
    assert!(answer.grounds.unwrap().explanation.contains("only against queueing theory and bursts"));
}

#[test]
fn the_answer_is_the_fewest_that_will_do_and_a_hint_leads_to_it() {
    let needed = gpus(SMALL);
    let short = scenario(&format!("{SMALL}&gpus={}", needed - 1.0));
    assert!(answer(&short).headline.contains(&format!("it takes {needed} GPUs against a limit of")));
    for hint in table(&answer(&short), "What to relax").rows {
        assert!(answer(&changed(&short, &hint.pick.unwrap().key)).headline.contains(" serve "));
    }
}

#[test]
fn harder_traffic_takes_more_gpus() {
    let with = |fields: &str| gpus(&format!("{SMALL}&{fields}"));
    let usual = with("");
    assert!(with("arrival=steady") <= usual && with("percentile=p50") <= usual);
    assert!(with("input_max=25000") > usual && with("arrival=burst&burst=200") > usual);
    assert_eq!(with("spares=2"), usual + 2.0);
    assert_eq!(with("headroom=100"), with("rate=60"));
}

#[test]
fn the_limits_hold_up_to_the_knee_and_goodput_falls_beyond_it() {
    let loads = rows(&scenario(SMALL), "loads");
    let met = loads.iter().take_while(|load| load["limits"] == "met").count();
    assert!(
        number(&loads[met - 1], "requests_per_s") >= 30.0 && loads[met..].iter().all(|load| load["limits"] != "met")
    );
    let good_share = |load: &Value| number(load, "goodput_requests_per_s") / number(load, "requests_per_s");
    assert!(good_share(&loads[met - 1]) >= 0.98 && good_share(loads.last().unwrap()) < 0.5);
}

#[test]
fn with_no_limits_a_deployment_must_still_keep_up() {
    // A prompt takes 2 × 6.95 billion × 3,000 operations, so at 989 TFLOPS one GPU prefills under 24 a second.
    assert!(gpus(&format!("{SMALL}&rate=200&ttft=&tpot=")) > 200.0 / 24.0);
}

#[test]
fn a_limit_that_one_prompt_misses_is_named() {
    let headline = answer(&scenario(&format!("{SMALL}&gpus=8&ttft=20"))).headline;
    assert!(headline.contains("p99 TTFT is") && headline.contains("against a limit of 20.0 ms"), "{headline}");
}

#[test]
fn the_chosen_gpu_is_sized_alike_in_both_views() {
    let choosing = scenario(&format!("{SMALL}&view=choose&vendors=amd"));
    let chosen = answer(&choosing);
    let sized = answer(&changed(&choosing, &chosen.actions[0].query));
    assert_eq!(chosen.headline.split(" as ").last(), sized.headline.split(" as ").last());
}

#[test]
fn every_gpu_is_simulated_or_listed_with_its_estimate() {
    let choosing = scenario(&format!("{SMALL}&view=choose"));
    let json: Value = serde_json::from_str(&exported(&choosing, FileKind::Json)).unwrap();
    let counts = ["pareto_set", "dominated", "not_compared", "rejected", "not_simulated"]
        .map(|name| json["tables"][name].as_array().unwrap().len());
    assert_eq!([counts[..4].iter().sum::<usize>(), counts.iter().sum()], [6, Device::all().len()]);
}

#[test]
fn a_forecast_reads_how_requests_arrive() {
    let header = "row,model_path,system,backend,isl,osl,tp_size,concurrency,arrival,request_rate";
    let cases = ["1,burst,", "16,burst,", ",steady,0.1", ",poisson,1000", "1,waves,", ",,1"];
    let lines = cases.map(|case| format!("\n0,Qwen/Qwen3-8B,h200_sxm,vllm,8192,2,1,{case}"));
    let result = forecast((header.to_owned() + &lines.concat()).as_bytes()).unwrap();
    let ttft: Vec<f64> = result.csv.lines().filter_map(|line| line.split(',').nth(1)?.parse().ok()).collect();
    // Each prompt fills a step, so the mean request of 16 waits for 8.5 of them. The front end is a tenth of the first.
    assert!((7.5..8.5).contains(&(ttft[1] / ttft[0])), "{ttft:?}");
    assert_eq!(ttft[2], ttft[0]);
    let reasons = ["cannot keep up", "`waves` is not a known `arrival`", "`concurrency` is blank"];
    assert!(
        result.refusals.len() == 3
            && result.refusals.iter().zip(reasons).all(|(refusal, words)| refusal.contains(words))
    );
}

#[test]
fn the_shortlist_shows_both_modes_at_first_sight() {
    let shortlist = rows(&scenario(QUESTION), "simulated_deployments");
    assert!(shortlist.iter().take(12).any(|row| !row["deployment"].as_str().unwrap().contains(" + ")));
}

#[test]
fn bursts_and_a_deployment_at_its_knee_come_with_warnings() {
    let warnings = |fields: &str| answer(&scenario(&format!("{SMALL}&{fields}"))).warnings.concat();
    assert!(warnings("arrival=burst").contains("front end") && !warnings("").contains("front end"));
    // With hundreds of replicas, one fewer is under a percent, so the fewest that will do have no 2% to spare.
    assert!(warnings("rate=2000").contains("only just") && !warnings("rate=2000&headroom=10").contains("only just"));
}
