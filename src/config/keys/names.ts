const words = (text: string): string[] => text.trim().split(/\s+/);

/** These keys say what happens over SSH once a machine is up. Every level accepts them. */
const DEPLOY_KEYS = words(`
  script script_args script_env deploy_command inline_script preflight_cmds file_map
  minion grains master make_master make_minion make_syndic master_finger master_sign_pub_file
  master_pem master_pub preseed_minion_keys
  pub_key priv_key keysize use_fqdn domain force_minion_config start_action sync_after_install
  ssh_interface salt_interface ssh_host ssh_port ssh_username ssh_keyfile ssh_agent key_filename
  password sudo sudo_password tty tmp_dir keep_tmp display_ssh_output known_hosts_file
  deploy_timeout file_transport hard_timeout delete_sshkeys
  gateway ssh_gateway ssh_gateway_port ssh_gateway_user ssh_gateway_username ssh_gateway_key
  ssh_gateway_private_key ssh_gateway_password ssh_gateway_command
  ssh_connect_timeout ssh_timeout wait_for_passwd_timeout wait_for_passwd_maxtries
  wait_for_ip_timeout wait_for_ip_interval wait_for_ip_interval_multiplier wait_for_fun_timeout
  win_installer win_username win_password win_delay_ssl win_deploy_auth_retries
  win_deploy_auth_retry_delay use_winrm winrm_port winrm_use_ssl winrm_verify_ssl smb_port
`);

/**
 * These keys say which machine is meant, and every listing shows them. So a value from sdb, which
 * is a secret under any other key, is none under these.
 */
export const NAMING_KEYS = words(`
  provider driver profile extends name requires groups location fallback_locations size image ssh_host
  load_balancers
`);

/** These keys hold the user's own text, in which even a small number from sdb is a secret. */
export const FREE_TEXT_KEYS = words(`
  metadata userdata labels tags tag description host_vars
  script_args script_env deploy_command inline_script preflight_cmds minion grains master
  before_stop after_ready
`);

/** Machine keys of every driver that the main file may set too. */
export const COMMON_MACHINE_KEYS = [
  ...words('deploy groups host_vars ready before_stop after_ready'),
  ...DEPLOY_KEYS,
];

/** A driver may read this key, which no posted map may set. Any other driver refuses it. */
export const BALANCERS_KEY = 'load_balancers';

/** Keys that tie entries together, and mean nothing in the main file. */
export const STRUCTURE_KEYS = words('provider driver profile extends name requires');

/**
 * The keys of every driver that a map posted to the daemon may set. None may name a file, host,
 * credential or command of the daemon's.
 */
export const POSTED_KEYS = words('name requires groups host_vars deploy grains minion');

/**
 * A posted map may set these keys under `minion`. The rest chooses masters, states, pillars and
 * code.
 */
export const POSTED_MINION_KEYS = words('grains log_level log_level_logfile');

/** cloudctl's own settings, then those of Salt that commonly stand in a main file. */
export const MAIN_KEYS = words(`
  parallel assume_yes output pool_size enable_hard_maps state_dir redis_url server
  request_timeout retry_timeout operation_timeout history_runs history_events replace_batch
  providers providers_config profiles_config master_config renderer filter_events inventory
  webhooks salt_length_prefix playbooks reconcile audit_days vault kubernetes

  query.selection update_cachedir diff_cache_events cache_event_strip_fields enable_cloud_grains
  deploy_scripts_search_path bootstrap_script_url show_deploy_args conf_file config_dir
  root_dir cachedir pki_dir sock_dir extension_modules module_dirs user timeout hash_type
  verify_env transport ipc_mode tcp_master_pub_port tcp_master_pull_port max_event_size
  interface publish_port ret_port file_roots pillar_roots reactor os color no_color force_color
  output_indent output_file output_file_append state_output state_verbose hard_crash
  log_file log_level log_level_logfile log_datefmt log_datefmt_logfile log_fmt_console
  log_fmt_logfile log_fmt_jid log_granular_levels log_rotate_max_bytes log_rotate_backup_count
  jinja_env jinja_sls_env jinja_trim_blocks jinja_lstrip_blocks allow_undefined
  renderer_whitelist renderer_blacklist use_yamlloader_old
  fileserver_backend file_ignore_glob file_ignore_regex
`);

/** Top-level names of provider and profile files that are not entries. */
export const RESERVED_ENTRY_NAMES = words('conf_file user');
