import 'uplot/dist/uPlot.min.css'
import './styles/theme.css'
import './styles/layout.css'
import './styles/sidebar.css'
import './styles/controls.css'
import './styles/overlays.css'
import './styles/tables.css'
import './styles/queue.css'
import './styles/job.css'
import { render } from 'preact'
import { App } from './app.tsx'

render(<App />, document.body.appendChild(document.createElement('div')))
