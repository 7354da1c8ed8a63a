//! Prints how the default chain does at every instruction of the project's test programs.

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod misses;
#[cfg(target_os = "linux")]
mod table;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    let result = table::run();
    #[cfg(not(target_os = "linux"))]
    let result = Err::<(), _>("programs can be recorded on Linux only");
    match result {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            std::process::ExitCode::FAILURE
        }
    }
}
